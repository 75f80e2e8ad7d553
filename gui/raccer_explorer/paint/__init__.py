"""Painting routines. Each serves the screen and every file format alike."""

"""Painting routines of the Agent workspace, for the screen and for figures."""

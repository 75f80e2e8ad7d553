"""Figures: their layouts, and how they become files."""

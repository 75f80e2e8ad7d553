"""Drawings of a review, from plain data."""

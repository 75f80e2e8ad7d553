"""Widgets that show one thing each. A view knows no other view, and starts no job."""

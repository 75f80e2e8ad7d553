"""Joins worlds, agents and methods, and finds or trains what a method needs."""

"""Figures of the Agent workspace."""

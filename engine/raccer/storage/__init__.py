"""Bytes on disk: atomic writes, size limits, weights and tables."""

"""Diagnose: what an agent's failures share, and how two agents compare."""

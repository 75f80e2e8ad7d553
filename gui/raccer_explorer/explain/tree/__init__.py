"""The search tree, to watch and step through."""

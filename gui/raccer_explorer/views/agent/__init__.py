"""Views of the Agent workspace."""

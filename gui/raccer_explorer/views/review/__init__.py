"""The widgets of the Review workspace."""

"""The pages of the window. Each joins views to state."""

"""What a sequence of actions costs, and how two states differ."""

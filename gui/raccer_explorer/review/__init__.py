"""Review: why an episode failed, and what would have saved it."""

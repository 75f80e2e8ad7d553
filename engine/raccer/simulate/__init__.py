"""A world and an agent together: states by number, their transitions, and returns."""

"""The data in users' files. No code in them is run."""

"""Results as people read them: sentences, metrics and tables."""

"""What an agent does over many states: its map, episodes, highlights and disagreements."""

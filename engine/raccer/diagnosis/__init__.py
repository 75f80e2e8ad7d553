"""What an agent does over many episodes: its failures, its policy map, and how it compares."""

"""Why not that action? The methods, their training, and the scores of their answers."""

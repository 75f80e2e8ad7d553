"""Many questions at once: which states, on which processors, and what came of them."""

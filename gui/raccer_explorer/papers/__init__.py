"""What reproduces the papers: digits, highlights, the scoreboard and the study."""

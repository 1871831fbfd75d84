"""`clkiln serve`: hands keys and images to the holders of tokens."""

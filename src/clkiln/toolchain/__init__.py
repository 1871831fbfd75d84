"""The pinned tools: their installation, and the one way to run them."""

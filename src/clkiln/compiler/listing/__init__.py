"""Text stages, line by line, and what the back ends' readers of them share."""

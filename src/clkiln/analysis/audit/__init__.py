"""What a customer could recover from a bundle."""

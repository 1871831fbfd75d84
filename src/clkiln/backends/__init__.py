"""One folder per family of targets."""

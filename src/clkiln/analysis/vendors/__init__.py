"""For each vendor, the figures in its images and the shape of its compute units."""

"""The Python loader: choose an image for each device and create the program."""

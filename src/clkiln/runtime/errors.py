from ..bundle.errors import Error


class LoadError(Error):
    """No image of a bundle can be made into a program for a device."""

from ..bundle.errors import Error


class LoadError(Error):
    """No image of a bundle can be made into a program for a device."""


class LicenceError(Error):
    """The licence service refused, or could not be reached. `code` says which, for programs."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code

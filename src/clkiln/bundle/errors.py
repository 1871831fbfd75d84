"""The root of clkiln's exceptions. It lives here so that a vendored loader has it too."""


class Error(Exception):
    """A failure whose message is written for the user."""


class BundleError(Error):
    """A bundle cannot be read or written."""


class DecryptionKeyError(BundleError):
    """An image is encrypted, and its key was not given."""


class TamperError(BundleError):
    """An encrypted or signed bundle is not as its author wrote it."""

from clkiln.bundle.errors import Error


class DebugError(Error):
    """A kernel cannot be debugged or checked as asked."""

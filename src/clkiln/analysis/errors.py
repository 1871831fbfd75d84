"""How an analysis goes wrong."""

from clkiln.bundle.errors import Error


class AnalysisError(Error):
    """What was asked for is not there, or cannot be read."""

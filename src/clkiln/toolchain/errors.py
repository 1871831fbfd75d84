"""How installing or running a tool goes wrong."""

from clkiln.bundle.errors import Error


class ToolchainError(Error):
    """A tool is missing or cannot be installed."""


class LimitExceeded(Error):
    """A tool was stopped at a limit. `resource` is time, memory or output."""

    def __init__(self, resource: str, tool: str) -> None:
        super().__init__(resource, tool)
        self.resource = resource
        self.tool = tool

    def __str__(self) -> str:
        return f"{self.tool} exceeded its {self.resource} limit"


class Cancelled(Error):
    """The work was called off."""

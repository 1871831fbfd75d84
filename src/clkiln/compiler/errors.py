"""How a build goes wrong."""

from collections.abc import Iterable

from clkiln.bundle.errors import Error
from clkiln.compiler.diagnostics import Diagnostic


class BuildError(Error):
    """The build failed. `diagnostics` says where and why."""

    def __init__(self, *causes: str | Diagnostic) -> None:
        self.diagnostics = tuple(
            Diagnostic("error", cause) if isinstance(cause, str) else cause for cause in causes
        )
        super().__init__(*self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class UsageError(BuildError):
    """The request makes no sense: an unknown option, target or stage."""

    exit_status = 2


class Unsupported(BuildError):
    """This target cannot take the program, though another may."""


class NoKernel(Unsupported):
    """The program defines no kernel."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """`; did you mean ...?`, or nothing when no known word is close."""
    import difflib

    close = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""


class AnalysisError(Error):
    """What was asked for is not there, or cannot be read."""

"""A refusal is the one error type. The command line, reports, logs and metrics all show it."""

from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from pydantic import ValidationError


class Refusal(Exception):
    """A refusal says why something was not done, and what to do about it.

    `code` is stable, for programs and metrics. Refusals about a study name no patient and no
    UID, because the service logs them.
    """

    def __init__(self, code: str, cause: str, remedy: str) -> None:
        super().__init__(code, cause, remedy)
        self.code = code
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy} [{self.code}]"

    def detached(self) -> Self:
        """Drop the traceback of a refusal that is kept, since its frames hold masks and voxels."""
        self.__cause__ = self.__context__ = None
        return self.with_traceback(None)

    def about(self, subject: object) -> "Refusal":
        """Return the same refusal, naming the file or segment that it concerns."""
        return type(self)(self.code, f"{subject}: {self.cause}", self.remedy)


class Incomplete(Refusal):
    """Images that are still on their way could cure this refusal."""


def problems(error: "ValidationError") -> str:
    """Return a validation error as one line, without the rejected values."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
        for problem in error.errors()
    ).replace("Value error, ", "")

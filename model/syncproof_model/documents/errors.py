"""The two ways to fail that are not a violation and not our own bug."""

from collections.abc import Iterator
from contextlib import contextmanager


class InvalidInput(ValueError):
    """A document or declaration is not valid. Exit status 2."""

    def __init__(self, cause: str, place: str = "", source: str = "") -> None:
        super().__init__(cause, place, source)
        self.cause = cause
        self.place = place
        """A path within the document, such as `$.tasks[2].uses[0]`."""
        self.source = source
        """The file."""

    def __str__(self) -> str:
        return ": ".join(part for part in (self.source, self.place, self.cause) if part)


class Unavailable(RuntimeError):
    """The machine lacks something; the message says how to get it. Exit status 3."""


def located(error: ValueError, place: str) -> InvalidInput:
    """`error`, placed within `place`."""
    if isinstance(error, InvalidInput):
        return InvalidInput(error.cause, place + error.place, error.source)
    return InvalidInput(str(error), place)


@contextmanager
def from_source(source: object) -> Iterator[None]:
    """Name the file `source` in any `InvalidInput` that does not name one yet."""
    try:
        yield
    except InvalidInput as error:
        error.source = error.source or str(source)
        raise

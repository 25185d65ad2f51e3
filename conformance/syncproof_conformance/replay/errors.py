"""The way in which a valid graph can fail to run."""

import contextlib
from collections.abc import Iterator

from syncproof_model.documents import Unavailable


class NotRunnable(Unavailable):
    """Vulkan, or this device, has no command for something that the graph or the plan asks for."""


@contextlib.contextmanager
def blamed_on(culprit: str) -> Iterator[None]:
    """Say which part of the input needs what the device lacks."""
    try:
        yield
    except Unavailable as error:
        raise NotRunnable(
            f"{culprit} cannot be run: {str(error).rstrip('.')}. `syncproof check` needs no device."
        ) from error

"""The recorder for an adapter that executes graphs, with its calls read after each request."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from syncproof_model.calls import Call
from syncproof_model.documents import InvalidInput

from .environment import installed_library, with_lavapipe, with_recorder
from .spool import Spool


class AdapterRecorder:
    """Raises `Unavailable` if this installation has no recorder, or cannot get lavapipe."""

    def __init__(self, *, lavapipe: bool) -> None:
        library = installed_library()
        self._scratch = tempfile.TemporaryDirectory(prefix="syncproof-", ignore_cleanup_errors=True)
        scratch = Path(self._scratch.name).absolute()
        self._folder, self._spools = scratch / "spools", dict[str, Spool]()
        self._folder.mkdir()
        self.environment = with_recorder(os.environ, library, scratch, self._folder)
        if lavapipe:
            self.environment = with_lavapipe(self.environment, scratch)

    def take(self) -> dict[str, list[Call]]:
        self._spools |= {path.name: Spool(path) for path in self._folder.iterdir() if path.name not in self._spools}
        return {name: spool.take() for name, spool in self._spools.items()}

    def close(self) -> None:
        self._scratch.cleanup()


def recorder_for(device: str | None, no_device: bool = False) -> Callable[[], AdapterRecorder]:
    """The options are only held to account once an adapter turns out to execute."""

    def make() -> AdapterRecorder:
        if no_device:
            raise InvalidInput("this adapter executes graphs, so it needs a device", source="--no-device")
        if device not in (None, "lavapipe", "gpu"):
            cause = "this adapter opens a device itself, so name `lavapipe`, or `gpu` for the machine's own drivers"
            raise InvalidInput(cause, source="--device")
        return AdapterRecorder(lavapipe=device != "gpu")

    return make

"""The recorder within this process, with its calls read while they are made."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from syncproof_model.calls import Call
from syncproof_model.documents import Unavailable

from .environment import installed_library, with_recorder
from .spool import Spool


class Tap:
    """Raises `Unavailable` if this installation has no recorder. Take calls only while no thread is making one."""

    def __init__(self) -> None:
        library = installed_library()
        self._scratch = tempfile.TemporaryDirectory(prefix="syncproof-", ignore_cleanup_errors=True)
        self._folder = Path(self._scratch.name).absolute()
        (self._folder / "spools").mkdir()
        self._library = Path(shutil.copy(library, self._folder))  # a loaded library keeps to its first spool
        self._spool: Spool | None = None

    @contextmanager
    def listening(self) -> Iterator[None]:
        changed = with_recorder(os.environ, self._library, self._folder, self._folder / "spools")
        before = {name: os.environ.get(name) for name, value in changed.items() if os.environ.get(name) != value}
        os.environ.update(changed)
        try:
            yield
        finally:
            for name, value in before.items():
                if value is None:
                    del os.environ[name]
                else:
                    os.environ[name] = value

    def take(self) -> list[Call]:
        if not (spools := [*(self._folder / "spools").iterdir()]):
            raise Unavailable("Vulkan's loader did not load the recorder.")
        self._spool = self._spool or Spool(spools[0])
        return self._spool.take()

    def close(self) -> None:
        self._scratch.cleanup()

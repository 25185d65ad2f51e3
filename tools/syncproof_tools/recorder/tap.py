"""The recorder within this process, with its calls read while they are made."""

import os
import shutil
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from syncproof_model.calls.blocks import FIRST_LINE, HEADER, Block, Blocks
from syncproof_model.calls.call import Call, Notes
from syncproof_model.documents import Unavailable

from .environment import installed_library, with_recorder


class Tap:
    """Raises `Unavailable` if this installation has no recorder. Take calls only while no thread is making one."""

    def __init__(self) -> None:
        library = installed_library()
        self._scratch = tempfile.TemporaryDirectory(prefix="syncproof-", ignore_cleanup_errors=True)
        self._folder = Path(self._scratch.name).absolute()
        (self._folder / "spools").mkdir()
        self._library = Path(shutil.copy(library, self._folder))  # a loaded library keeps to its first spool
        self._place = self._size = self._count = 0
        """The block that may still grow, and how much of it has been read."""
        self._pieces: deque[bytes] = deque()
        self._calls: Iterator[Call] | None = None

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
        count = self._read(spools[0])
        if self._calls is None:
            self._calls = next(Blocks(FIRST_LINE, iter(self._pieces.popleft, None), Notes()).processes())
        return list(islice(self._calls, count))

    def close(self) -> None:
        self._scratch.cleanup()

    def _read(self, spool: Path) -> int:
        """Queues what is new as whole blocks, and gives the number of calls in them."""
        calls, place = 0, self._place
        with spool.open("rb") as file:
            while file.seek(place) == place and any(header := file.read(HEADER.size)):
                size, count, kind = HEADER.unpack(header)
                if place != self._place:
                    self._place, self._size, self._count = place, 0, 0
                new = file.read(size)[self._size :]
                if kind == Block.GAP and new:
                    raise Unavailable(f"The recording is not whole: {new.decode(errors='replace')}.")
                if new or (kind == Block.PROCESS and self._calls is None):
                    self._pieces.append(HEADER.pack(len(new), count - self._count, kind) + new)
                calls += count - self._count
                self._size, self._count, place = size, count, place + HEADER.size + size
        return calls

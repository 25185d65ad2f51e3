"""A recording that is open for reading."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Any, BinaryIO

from ..documents.decoding import LARGEST_FILE
from ..documents.errors import from_source
from ..documents.files import STANDARD_STREAM, open_input, size_of, source_name
from .binaries import Missing, binary_of
from .blocks import FAMILY, Blocks
from .call import Call, Notes
from .copies import Copying
from .kinds import HEAD, is_failure, lines_in_failure, require_lines
from .lines import Lines
from .pieces import pieces_of, take


class Recording(Notes):
    """Read from start to end."""

    def __init__(self, file: BinaryIO, folder: Path, rewound: Callable[[], BinaryIO | None] = lambda: None) -> None:
        super().__init__()
        self._rewound = rewound
        self._file, self._folder, self._size = file, folder, size_of(file)
        self._pieces = pieces_of(file, self)
        head = take(self._pieces, HEAD)
        if head.startswith(FAMILY):
            self._processes = Blocks(head, self._pieces, self).processes()
        elif is_failure(head):
            lines = lines_in_failure(head + take(self._pieces, LARGEST_FILE))
            self._processes = iter([Lines(lines, iter(()), self).calls()])
        else:
            require_lines(head)
            self._processes = iter([Lines(head, self._pieces, self).calls()])

    def processes(self) -> Iterator[Iterator[Call]]:
        """A stream of calls for each process. Handles mean nothing outside their process; indices never repeat."""
        return self._processes

    def again(self) -> "Recording | None":
        """From its start, once this one has been read. None for a pipe that was too long to keep."""
        file = self._rewound()
        return Recording(file, self._folder, self._rewound) if file else None

    def binary(self, value: Any) -> bytes | None:
        """The bytes of an argument such as `pCode`. Where they are missing, `gaps` says why."""
        try:
            return binary_of(value, self._folder)
        except Missing as cause:
            self.gaps[str(cause)] += 1
            return None

    @property
    def fraction(self) -> float | None:
        """How much of the file has been read. A pipe cannot tell."""
        if not self._size:
            return None
        return 1.0 if self._file.closed else min(self._file.tell() / self._size, 1.0)


@contextmanager
def open_recording(path: str | Path) -> Iterator[Recording]:
    """The recording in the file `path`, or in standard input if `path` is `-`.

    Files that it names are looked for in its folder; for a pipe, that is the working directory.
    """
    with from_source(source_name(path)), open_input(path) as file:
        in_folder = str(path) != STANDARD_STREAM and size_of(file) is not None
        folder = (Path(path).parent if in_folder else Path()).resolve()
        if size_of(file) is not None:
            start = file.tell()
            yield Recording(file, folder, lambda: _at(file, start))
        else:
            with closing(Copying(file)) as pipe:
                yield Recording(BufferedReader(pipe), folder, lambda: pipe.copy and _at(pipe.copy, 0))


def _at(file: BinaryIO, position: int) -> BinaryIO:
    file.seek(position)
    return file

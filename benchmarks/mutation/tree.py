"""A copy of the working tree, in which files are changed and processes run."""

import compileall
import math
import os
import resource
import shutil
import signal
import subprocess
import sys
import tomllib
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import cache_from_source
from pathlib import Path

_MOST_BYTES = 4 << 30
_RECORDER = "tools/syncproof_tools/recorder/built"


class Tree:
    def __init__(self, original: Path, root: Path) -> None:
        """Replaces `root` with the files of `original` that git does not ignore, and with the recorder."""
        self.root = root
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        names = subprocess.run(listing, cwd=original, check=True, capture_output=True, text=True).stdout.split("\0")
        if root.exists():
            shutil.rmtree(root)
        for name in names:
            if (original / name).is_file() and not (original / name).is_relative_to(root.parent):
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(original / name, root / name)
        if (original / _RECORDER).is_dir():
            shutil.copytree(original / _RECORDER, root / _RECORDER)
        project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))
        self.packages = [root / name for name in project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]]
        for package in self.packages:
            compileall.compile_dir(package, quiet=1)

    @contextmanager
    def changed(self, path: str, source: str) -> Iterator[None]:
        file = self.root / path
        original = file.read_text(encoding="utf-8")
        _write(file, source)
        try:
            yield
        finally:
            _write(file, original)

    def run(self, job: Callable[[], int]) -> int:
        """Runs `job` in a fork that imports the project from the copy. Gives its exit status, or minus a signal."""
        return outcome_of(self.start(job))

    def start(self, job: Callable[[], int]) -> int:
        """The same without waiting. Gives the id of the process."""

        def inside() -> int:
            self._enter()
            return job()

        return forked(inside)

    @property
    def log(self) -> Path:
        """What the last job printed."""
        return self.root.parent / "last.log"

    def _enter(self) -> None:
        os.chdir(self.root)
        with self.log.open("wb") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        sys.path[:0] = folders = [*(str(package.parent) for package in self.packages), str(self.root)]
        os.environ["PYTHONPATH"] = os.pathsep.join(folders)
        sys.dont_write_bytecode = False
        for name in [name for name in sys.modules if name.partition(".")[0] == "benchmarks"]:
            del sys.modules[name]


def forked(job: Callable[[], int]) -> int:
    """Starts `job` in a process group of its own."""
    if child := os.fork():
        return child
    status = 70
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        status = job()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def outcome_of(child: int) -> int:
    """Its exit status, or minus a signal."""
    try:
        os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)  # all that it has started, such as z3
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def in_words(status: int) -> str:
    return signal.Signals(-status).name if status < 0 else f"exit status {status}"


def patience(cpu_seconds: float) -> int:
    """The wall time after which work of this size seems to wait for ever."""
    return math.ceil(4 * cpu_seconds)


def _write(file: Path, source: str) -> None:
    """Python would take the byte code for current if the file kept its size and were written within the same second."""
    file.write_text(source, encoding="utf-8")
    Path(cache_from_source(str(file))).unlink(missing_ok=True)

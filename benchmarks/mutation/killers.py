"""What may notice a mutant: any command, or the tests that run its line."""

import hashlib
import math
import os
import resource
import shlex
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import coverage
import msgspec
import pytest

from .tree import Tree

CONFORM = "conform"
"""Stands for `syncproof conform --no-device` in a list of test files."""

_TIERS = 0.03, 0.3, 3
"""Seconds that divide quicker tests from slower ones."""
_TASTE = 25
"""About so many quick tests of every file run before the rest of any, so that a large file cannot use up the time."""

_WARM = ("hypothesis.strategies", "numpy", "rich.console", "typer")


class Killer(Protocol):
    def objection(self, path: str, line: str) -> str | None:
        """What fails in the tree as it is now, where the text `line` of the file `path` has been changed."""

    def false_alarm(self, objections: Iterable[str]) -> str | None:
        """One of these that is raised in the tree with no change too."""


class Command:
    """It kills by any exit status but 0, or by taking more than `seconds` of CPU time in one of its processes."""

    def __init__(self, tree: Tree, command: str, seconds: float) -> None:
        self._tree, self._words, self._seconds = tree, shlex.split(command), math.ceil(seconds)

    def objection(self, path: str, line: str) -> str | None:
        status = self._tree.run(self._start)
        return f"{self._words[0]} ({_in_words(status)})" if status else None

    def false_alarm(self, objections: Iterable[str]) -> str | None:
        return self.objection("", "")

    def _start(self) -> int:
        resource.setrlimit(resource.RLIMIT_CPU, (self._seconds, self._seconds))
        signal.alarm(_patience(self._seconds))
        os.execvp(self._words[0], self._words)


class _Survey(msgspec.Struct):
    """A run of one test file on the unchanged tree."""

    seconds: dict[str, float] = {}
    """The CPU time of each test that passes."""
    lines: dict[str, dict[str, str]] = {}
    """By file and by a line's text, which outlasts edits: a bit for each test that runs it, in hexadecimal."""


class _Test(NamedTuple):
    file: str
    name: str
    seconds: float


class Tests:
    """The tests that run the changed line, quick ones first, until one fails or `seconds` are used up."""

    def __init__(self, tree: Tree, files: Sequence[str], seconds: float) -> None:
        self._tree, self._seconds = tree, seconds
        self._running = tree.root.parent / "running"
        self._kills: Counter[tuple[str, str]] = Counter()
        for name in _WARM:
            import_module(name)
        self._surveys = {file: self._survey(file) for file in files}
        self._tests = {
            file: [_Test(file, *test) for test in survey.seconds.items()] for file, survey in self._surveys.items()
        }

    def objection(self, path: str, line: str) -> str | None:
        tests = list(self._covering(path, line)) or list(self._covering(path, None))
        tests.sort(key=lambda test: self._turn(test, path))
        groups = [list(group) for _, group in groupby(tests, lambda test: self._turn(test, path))]
        tastes = {test for group in groups for test in group[:: 1 + len(group) // _TASTE]}
        tests.sort(key=lambda test: test not in tastes or test.seconds > _TIERS[1])
        failed = self._first_failure(tests, self._seconds)
        if failed:
            self._kills[path, failed.partition("::")[0]] += 1
        return failed

    def false_alarm(self, objections: Iterable[str]) -> str | None:
        names = {objection.rpartition(" (")[0] for objection in objections}
        return self._first_failure([t for tests in self._tests.values() for t in tests if t.name in names], math.inf)

    def _turn(self, test: _Test, path: str) -> tuple[int, int, int, str]:
        """Tests of about the same cost go file by file: first those that have killed most here, or run most of it."""
        file, lines = test.name.partition("::")[0], len(self._surveys[test.file].lines[path])
        return sum(test.seconds > limit for limit in _TIERS), -self._kills[path, file], -lines, file

    def _covering(self, path: str, line: str | None) -> Iterator[_Test]:
        """With no `line`, those that run any of the file."""
        for file, survey in self._surveys.items():
            lines, bits = survey.lines.get(path, {}), 0
            for each in lines.values() if line is None else [lines.get(line, "0")]:
                bits |= int(each, 16)
            yield from (test for number, test in enumerate(self._tests[file]) if bits >> number & 1)

    def _first_failure(self, tests: Sequence[_Test], seconds: float) -> str | None:
        def job() -> int:
            for file, some in groupby(tests, lambda test: test.file):
                if time.process_time() > seconds:
                    break
                self._running.write_text(file, encoding="utf-8")
                _limit(60)  # for its imports
                if status := _pytest(file, _Chosen(some, self._running, seconds), "--exitfirst"):
                    return status
            return 0

        status = self._tree.run(job)
        return f"{self._running.read_text(encoding='utf-8')} ({_in_words(status)})" if status else None

    def _survey(self, file: str) -> _Survey:
        """It is kept until the test file changes. One that is out of date can only make the tests seem weaker."""
        content = b"" if file == CONFORM else (self._tree.root / file).read_bytes()
        kept = self._tree.root.parent / "surveys" / hashlib.sha256(file.encode() + content).hexdigest()

        def job() -> int:
            surveyor = _Surveyor(self._tree)
            status = _pytest(file, surveyor)
            kept.parent.mkdir(exist_ok=True)
            if status in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
                kept.with_suffix(".new").write_bytes(msgspec.json.encode(surveyor.survey()))
                kept.with_suffix(".new").replace(kept)
            return status

        if not kept.exists():
            print(f"surveying {file}", file=sys.stderr)
            self._tree.run(job)
        if not kept.exists():
            sys.exit(f"{file} fails with no mutant; see {self._tree.log}")
        return msgspec.json.decode(kept.read_bytes(), type=_Survey)


class _Chosen:
    """A pytest plug-in that runs only these tests, ends one that takes far too long, and notes which one is running."""

    def __init__(self, tests: Iterable[_Test], running: Path, until: float) -> None:
        self._seconds, self._running, self._until = {test.name: test.seconds for test in tests}, running, until

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if item.nodeid in self._seconds]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if time.process_time() > self._until:
            pytest.exit("the time for this mutant is up", pytest.ExitCode.OK)
        self._running.write_text(nodeid, encoding="utf-8")
        _limit(10 + 5 * self._seconds[nodeid])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:  # renamed since the survey
            session.exitstatus = pytest.ExitCode.OK


class _Surveyor:
    """A pytest plug-in that notes each test's time and lines."""

    def __init__(self, tree: Tree) -> None:
        self._root = tree.root
        self._seconds: dict[str, float] = {}
        self._coverage = coverage.Coverage(data_file=None, config_file=False, source=list(map(str, tree.packages)))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Any:
        with self._coverage.collect():
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Any:
        self._coverage.switch_context(item.nodeid)
        start = time.process_time()
        result = yield
        self._seconds[item.nodeid] = time.process_time() - start
        return result

    def survey(self) -> _Survey:
        data, survey = self._coverage.get_data(), _Survey(self._seconds)
        bit = {name: 1 << number for number, name in enumerate(self._seconds)}
        for file in map(Path, data.measured_files()):
            texts, lines = file.read_text(encoding="utf-8").splitlines(), dict[str, int]()
            for number, names in data.contexts_by_lineno(str(file)).items():
                text = texts[number - 1].strip()
                lines[text] = lines.get(text, 0) | sum(bit.get(name, 0) for name in set(names))
            survey.lines[file.relative_to(self._root).as_posix()] = {text: f"{bits:x}" for text, bits in lines.items()}
        return survey


def _pytest(file: str, plugin: object, *options: str) -> int:
    what = ["--syncproof", "--syncproof-no-device"] if file == CONFORM else [file, "-m", "not system"]
    quick = ["-q", "--assert=plain", "--tb=line", "-p", "no:cacheprovider", "--disable-plugin-autoload"]
    plugins = ["-p", "syncproof_conformance.pytest_plugin"] if file == CONFORM else []
    return int(pytest.main([*what, *quick, *plugins, *options], [plugin]))


def _limit(seconds: float) -> None:
    """Ends this process after so much CPU time, or when it seems to wait for ever."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.alarm(_patience(seconds))


def _patience(cpu_seconds: float) -> int:
    return math.ceil(30 * cpu_seconds)


def _in_words(status: int) -> str:
    return signal.Signals(-status).name if status < 0 else f"exit status {status}"

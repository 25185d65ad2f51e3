"""Kills a mutant by the tests that run its line."""

import hashlib
import math
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from itertools import accumulate
from pathlib import Path
from random import Random
from typing import Any

import coverage
import msgspec
import pytest

from .mutants import Change
from .sessions import CONFORM, Sessions, Test, run_pytest
from .tree import Tree

_WARM = ("hypothesis.strategies", "numpy", "rich.console", "typer")
_OTHER_TESTS = 20
"""Of a mutant's file, after those of its line. A line that also runs on import affects tests that never run it."""
_SHARES = {"tests/pinned/test_digests.py": 20}
"""It compares whole outputs, and so notices most of what the quick tests of other files do not."""


class _Survey(msgspec.Struct):
    """A run of one test file on the unchanged tree."""

    seconds: dict[str, float] = {}
    """The CPU time of each test that passes."""
    lines: dict[str, dict[str, str]] = {}
    """By file and by a line's text, which outlasts edits: a bit for each test that runs it, in hexadecimal."""
    failing: list[str] = []


class Tests:
    """They run until one fails or `seconds` are used up."""

    def __init__(self, tree: Tree, files: Sequence[str], seconds: float) -> None:
        self._tree, self._seconds = tree, seconds
        self._kills: Counter[tuple[str, str]] = Counter()
        for name in _WARM:
            import_module(name)
        self._surveys = {file: self._survey(file) for file in files}
        self._tests = {
            file: [Test(file, *test) for test in survey.seconds.items()] for file, survey in self._surveys.items()
        }
        self._sessions = Sessions(tree, files)

    def objection(self, change: Change) -> str | None:
        own, others = (sorted(self._turns(change.path, line)) for line in (change.before, None))
        turns = own + others[:_OTHER_TESTS] if own else others
        tests = {test.name: test for _, test in turns}
        while failed := self._sessions.first_failure(list(tests.values()), self._seconds, change):
            if (test := tests.pop(_name_in(failed), None)) is None:  # the tests cannot even be imported
                return failed
            if self._sessions.first_failure([test], self._seconds, change):  # so their order is not to blame
                self._kills[change.path, test.file] += 1
                return failed
        return None

    def false_alarm(self, objections: Iterable[str]) -> str | None:
        names = set(map(_name_in, objections))
        tests = [test for tests in self._tests.values() for test in tests if test.name in names]
        return self._sessions.first_failure(tests, math.inf, None)

    def _turns(self, path: str, line: str | None) -> Iterator[tuple[float, Test]]:
        """When to run each test of `line`, or with None of the file.

        Test files share the time, and those that have killed in `path` get more. Within one, quick tests tend to come
        first, and chance keeps similar ones apart.
        """
        chance = Random(0)
        for file, survey in self._surveys.items():
            lines, bits = survey.lines.get(path, {}), 0
            for each in lines.values() if line is None else [lines.get(line, "0")]:
                bits |= int(each, 16)
            tests = [test for number, test in enumerate(self._tests[file]) if bits >> number & 1]
            tests.sort(key=lambda test: test.seconds * chance.random())
            share = (1 + self._kills[path, file]) * _SHARES.get(file, 1)
            yield from zip(accumulate(test.seconds / share for test in tests), tests, strict=True)

    def _survey(self, file: str) -> _Survey:
        """It is kept until the test file changes. One that is out of date can only make the tests seem weaker."""
        content = b"" if file == CONFORM else (self._tree.root / file).read_bytes()
        kept = self._tree.root.parent / "surveys" / hashlib.sha256(file.encode() + content).hexdigest()

        def job() -> int:
            surveyor = _Surveyor(self._tree)
            status = run_pytest([file], surveyor)
            kept.parent.mkdir(exist_ok=True)
            if status in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED, pytest.ExitCode.TESTS_FAILED):
                kept.with_suffix(".new").write_bytes(msgspec.json.encode(surveyor.survey()))
                kept.with_suffix(".new").replace(kept)
            return status

        if not kept.exists():
            print(f"surveying {file}", file=sys.stderr)
            self._tree.run(job)
        if not kept.exists():
            sys.exit(f"{file} cannot be run; see {self._tree.log}")
        survey = msgspec.json.decode(kept.read_bytes(), type=_Survey)
        for name in survey.failing:
            print(f"{name} is left out, since it fails with no mutant", file=sys.stderr)
        return survey


class _Surveyor:
    """A pytest plug-in that notes each test's time and lines."""

    def __init__(self, tree: Tree) -> None:
        self._root = tree.root
        self._seconds: dict[str, float] = {}
        self._failing: set[str] = set()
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

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._failing.add(report.nodeid)

    def survey(self) -> _Survey:
        passing = {name: seconds for name, seconds in self._seconds.items() if name not in self._failing}
        data, survey = self._coverage.get_data(), _Survey(passing, failing=sorted(self._failing))
        bit = {name: 1 << number for number, name in enumerate(passing)}
        for file in map(Path, data.measured_files()):
            texts, lines = file.read_text(encoding="utf-8").splitlines(), dict[str, int]()
            for number, names in data.contexts_by_lineno(str(file)).items():
                text = texts[number - 1].strip()
                lines[text] = lines.get(text, 0) | sum(bit.get(name, 0) for name in set(names))
            survey.lines[file.relative_to(self._root).as_posix()] = {text: f"{bits:x}" for text, bits in lines.items()}
        return survey


def _name_in(objection: str) -> str:
    return objection.rpartition(" (")[0]

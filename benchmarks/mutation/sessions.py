"""Runs chosen tests on a mutant, without importing the project and collecting the tests each time.

One process collects all tests. For each mutant it forks, gives the changed function its new code, and runs the tests.
That would miss a change to what runs on import, so such a mutant gets a session of its own.
"""

import ast
import gc
import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from typing import NamedTuple

import pytest

from .mutants import Change
from .tree import Tree, forked, in_words, outcome_of, patience

CONFORM = "conform"
"""Stands for `syncproof conform --no-device` in a list of test files."""


class Test(NamedTuple):
    file: str
    name: str
    seconds: float


class _Trial(NamedTuple):
    tests: Sequence[Test]
    seconds: float
    """No test starts after so much CPU time."""
    running: Path
    """Holds the name of the latest test."""

    def run(self, items: dict[str, pytest.Item]) -> int:
        """The first failure ends the process."""
        until = time.process_time() + self.seconds
        tests = [(test, items[test.name]) for test in self.tests if test.name in items]
        for (test, item), following in zip_longest(tests, (item for _, item in tests[1:])):
            if time.process_time() > until:
                break
            self.running.write_text(test.name, encoding="utf-8")
            _limit(10 + 5 * test.seconds)
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        return 0


class Sessions:
    def __init__(self, tree: Tree, files: Sequence[str]) -> None:
        self._tree, self._running = tree, tree.root.parent / "running"
        self._server, theirs = Pipe()

        def serve() -> int:
            self._server.close()  # so that it ends when we do
            return run_pytest(files, _Server(theirs))

        tree.start(serve)
        theirs.close()
        try:
            self._server.recv()
        except EOFError:
            sys.exit(f"the tests cannot be collected; see {tree.log}")

    def first_failure(self, tests: Sequence[Test], seconds: float, change: Change | None) -> str | None:
        trial = _Trial(tests, seconds, self._running)
        self._server.send((trial, change))
        if (status := self._server.recv()) is None:
            status = self._tree.run(lambda: self._afresh(trial))
        return f"{self._running.read_text(encoding='utf-8')} ({in_words(status)})" if status else None

    def _afresh(self, trial: _Trial) -> int:
        self._running.write_text("collecting the tests", encoding="utf-8")
        _limit(60)
        return run_pytest(list(dict.fromkeys(test.file for test in trial.tests)), _Once(trial))


class _Hasty:
    """A pytest plug-in that spends no time on reporting a failure."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo and not call.excinfo.errisinstance((pytest.skip.Exception, pytest.xfail.Exception)):
            os._exit(1)


class _Once(_Hasty):
    def __init__(self, trial: _Trial) -> None:
        self._trial = trial

    def pytest_runtestloop(self, session: pytest.Session) -> None:
        os._exit((session.testsfailed and 2) or self._trial.run({item.nodeid: item for item in session.items}))


class _Server(_Hasty):
    def __init__(self, client: Connection) -> None:
        self._client = client
        self._has_run: set[tuple[str, int]] = set()
        self._functions: dict[str, list[FunctionType]] = defaultdict(list)
        sys.settrace(self._note_call)

    def _note_call(self, frame: FrameType, event: str, argument: object) -> None:
        self._has_run.add((frame.f_code.co_filename, frame.f_code.co_firstlineno))

    def pytest_runtestloop(self, session: pytest.Session) -> None:
        sys.settrace(None)
        if session.testsfailed:
            return
        for each in gc.get_objects():
            if type(each) is FunctionType:
                self._functions[each.__code__.co_filename].append(each)
        gc.freeze()
        items = {item.nodeid: item for item in session.items}
        self._client.send(None)
        while True:
            self._client.send(self._try(items, *self._client.recv()))

    def _try(self, items: dict[str, pytest.Item], trial: _Trial, change: Change | None) -> int | None:
        """None if the change cannot be made in this process."""
        if (swaps := self._swaps(change) if change else []) is None:
            return None

        def job() -> int:
            for function, code in swaps:
                function.__code__ = code
            return trial.run(items)

        return outcome_of(forked(job))

    def _swaps(self, change: Change) -> list[tuple[FunctionType, CodeType]] | None:
        file = str(Path(change.path).resolve())
        if file not in self._functions:
            return []  # a test that imports it reads the changed file
        definitions = (node for node in ast.walk(ast.parse(change.source)) if isinstance(node, ast.FunctionDef))
        around = next((node for node in definitions if node.lineno <= change.line <= (node.end_lineno or 0)), None)
        if not around or change.line < around.body[0].lineno:
            return None
        start = min(node.lineno for node in (around, *around.decorator_list))
        code = next(each for each in _codes(compile(change.source, file, "exec")) if each.co_firstlineno == start)
        functions = [each for each in self._functions[file] if each.__code__.co_firstlineno == start]
        fit = all(function.__code__.co_freevars == code.co_freevars for function in functions)
        return (
            [(each, code) for each in functions] if functions and fit and (file, start) not in self._has_run else None
        )


def _codes(outer: CodeType) -> Iterator[CodeType]:
    for constant in outer.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _codes(constant)


def run_pytest(files: Sequence[str], plugin: object) -> int:
    options = ["-q", "--assert=plain", "--tb=line", "-p", "no:cacheprovider", "--disable-plugin-autoload"]
    if CONFORM in files:
        options += ["-p", "syncproof_tools.pytest_plugin", "--syncproof", "--syncproof-no-device"]
    return int(pytest.main([*(file for file in files if file != CONFORM), "-m", "not system", *options], [plugin]))


def _limit(seconds: float) -> None:
    """Ends this process after so much CPU time, or when it seems to wait for ever."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.alarm(patience(seconds))

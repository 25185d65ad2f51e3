"""The suite's tests as pytest items.

Each process that runs a test starts an implementation of its own. Results travel in the tests' reports, so the
process that hears them all can judge the run as a whole, with or without pytest-xdist.
"""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import pytest

from syncproof_conformance.adapter.opening import open_implementation
from syncproof_conformance.suite.catalogue import Test, shard
from syncproof_conformance.suite.report import PASSED, WAIVED, Result, summarize
from syncproof_conformance.suite.runner import Runner, Settings
from syncproof_conformance.suite.text import describe_failure
from syncproof_fuzz.findings import read_patterns
from syncproof_model.documents import InvalidInput, Unavailable
from syncproof_model.printable import printable

from ..recorder.adapters import recorder_for


class Suite:
    """The plug-in that `--syncproof` turns on."""

    def __init__(self, config: pytest.Config) -> None:
        given = {field: getattr(config.option, f"syncproof_{field}") for field in Settings._fields}
        self._settings = Settings(**{field: value for field, value in given.items() if value is not None})
        self._everything = self._settings.tests()
        try:
            self.tests = shard(self._everything, config.option.syncproof_shard)
            self._waivers = read_patterns(config.option.syncproof_waivers)
        except InvalidInput as error:
            raise pytest.UsageError(str(error)) from None
        self._resources = ExitStack()
        self._results: list[Result] = []
        self._problems: list[str] = []
        config.add_cleanup(self._resources.close)
        if config.args_source != pytest.Config.ArgsSource.ARGS:  # the project's own tests run too only if named
            config.args = []

    @cached_property
    def runner(self) -> Runner:
        settings = self._settings
        opened = open_implementation(settings.impl, settings.timeout, recorder_for(settings.device, settings.no_device))
        implementation = self._resources.enter_context(opened)
        runner = Runner(implementation, settings, self._waivers)
        self._resources.enter_context(closing(runner.device))
        return runner

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            report.result.append(_Tests.from_parent(collector, name="syncproof", nodeid="syncproof", suite=self))
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and (encoded := dict(report.user_properties).get("syncproof")):
            self._results.append(msgspec.json.decode(str(encoded), type=Result))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_xdist_worker = hasattr(session.config, "workerinput")
        if self._results and not is_xdist_worker:
            is_whole = len(self._results) == len(self._everything)
            self._problems = summarize(
                self._results, "", self._settings.seed, self._waivers, is_whole=is_whole
            ).problems
        if self._problems and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for problem in self._problems:
            terminalreporter.write_line(f"syncproof: FAILED: {problem}", red=True)


class _Tests(pytest.Collector):
    def __init__(self, *, suite: Suite, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._suite = suite

    def collect(self) -> Iterator[pytest.Item]:
        for test in self._suite.tests:
            yield _Item.from_parent(self, name=test.name, suite=self._suite, test=test)


class _Item(pytest.Item):
    def __init__(self, *, suite: Suite, test: Test, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._suite, self._test = suite, test

    def runtest(self) -> None:
        try:
            runner = self._suite.runner
            result = runner.run(self._test)
        except (InvalidInput, Unavailable) as error:
            raise self._stop(str(error)) from None
        self.user_properties.append(("syncproof", msgspec.json.encode(result).decode()))
        if runner.gave_up:
            raise self._stop(runner.gave_up)
        if result.failed:
            pytest.fail(describe_failure(result), pytrace=False)
        if result.outcome == WAIVED:
            pytest.xfail(printable(f"waived: {result.why}"))
        if result.outcome != PASSED:
            pytest.skip(printable(f"{result.outcome}: {result.why}"))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    def _stop(self, why: str) -> BaseException:
        """A failure after which no other test could pass."""
        self.session.shouldfail = f"syncproof: {why}"
        return pytest.fail.Exception(why, pytrace=False)

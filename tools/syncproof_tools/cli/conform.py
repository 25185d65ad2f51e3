"""`syncproof conform`: the conformance suite, on the reference or on another implementation."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from hypothesis.configuration import set_hypothesis_home_dir
from msgspec.structs import replace
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from syncproof_conformance.adapter import DEFAULT_TIMEOUT
from syncproof_conformance.adapter.opening import open_implementation, unreported
from syncproof_conformance.suite.catalogue import Test, part_of, select, shard
from syncproof_conformance.suite.judges import LazyDevice, suite_targets
from syncproof_conformance.suite.junit import junit_xml
from syncproof_conformance.suite.report import Result, summarize
from syncproof_conformance.suite.runner import Runner, Settings
from syncproof_conformance.suite.text import describe
from syncproof_fuzz.findings import read_patterns
from syncproof_fuzz.targets import read_trial
from syncproof_model.documents import InvalidInput, Unavailable, encode, write_file
from syncproof_tools.recorder.adapters import recorder_for
from syncproof_tools.recorder.tap import Tap

from .common import JsonOption
from .implementations import ImplOption, TimeoutOption
from .output import print_json, require_outputs, say


def command(
    impl: ImplOption = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Chooses the generated graphs; a seed always repeats.")] = 0,
    scale: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Generate N times as many graphs.")] = 1,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Only these tests, such as pairs/buffer or 'device/*/0'."),
    ] = None,
    which: Annotated[str, typer.Option("--shard", metavar="K/N", help="Only share K of N of the tests.")] = "1/1",
    list_tests: Annotated[bool, typer.Option("--list", help="Print the tests' names and run nothing.")] = False,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="Run on this GPU of `syncproof devices`, not the test device.")
    ] = None,
    no_device: Annotated[bool, typer.Option("--no-device", help="Leave out the tests that run on Vulkan.")] = False,
    timeout: TimeoutOption = DEFAULT_TIMEOUT,
    waivers_path: Annotated[
        Path | None, typer.Option("--waivers", metavar="FILE", help="Known findings that do not fail the run.")
    ] = None,
    failures: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write shrunk failures.")] = Path(),
    replay: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Try one failure again, or a case's graph.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the report as JUnit XML.")] = None,
    report_path: Annotated[
        Path | None, typer.Option("--report", metavar="FILE", help="Also write the report as JSON.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run the conformance suite: known cases, every pair of accesses, generated graphs, receipts and a device."""
    if device and no_device:
        raise InvalidInput("--device and --no-device contradict each other")
    require_outputs(junit, report_path, inputs=(waivers_path, replay), as_json=as_json)
    settings = Settings(impl, seed, scale, device, no_device, timeout, failures)
    waivers = read_patterns(waivers_path)
    everything = settings.tests()
    tests = [_replay_of(replay)] if replay else shard(select(everything, only or ()), which)
    if list_tests:
        say(*(test.name for test in tests))
        return

    opened = open_implementation(impl, timeout, recorder_for(device, no_device), learn=not replay)
    with opened as implementation, _scratch_for_hypothesis(), ExitStack() as stack:
        tap, not_recorded = None, ""
        if on_device := any(map(settings.runs_on_device, tests)) and not implementation.features.executes:
            try:
                tap = stack.enter_context(closing(Tap()))
            except Unavailable as why:
                not_recorded = str(why)
        runner = Runner(implementation, settings, waivers, tap)
        with closing(runner.device):
            if on_device:
                runner.device.open()  # so that a machine without one is told at once
            results = [runner.run(tests[0], save=False)] if replay else list(_run(runner, tests))
    is_whole = len(tests) == len(everything)
    report = summarize(results, implementation.name, seed, waivers, is_whole=is_whole, gave_up=runner.gave_up)
    report = replace(report, not_recorded=not_recorded)
    if report.ok and not only and (early := unreported(implementation, report.rules, waivers)):
        report = replace(report, ok=False, problems=[early])

    if as_json:
        print_json(report)
    else:
        say(*describe(report))
    if junit:
        write_file(junit, junit_xml(report))
    if report_path:
        write_file(report_path, encode(report))
    raise typer.Exit(0 if report.ok else 1)


def _replay_of(path: Path) -> Test:
    trial = read_trial(path, suite_targets(LazyDevice(None)))
    return Test(f"{'device' if trial.target == 'device' else 'replay'}/{path.name}", lambda _: [trial])


def _run(runner: Runner, tests: Sequence[Test]) -> Iterator[Result]:
    """Shows progress on standard error: a bar on a terminal, and elsewhere a line as each part begins."""
    console, part, failed = Console(stderr=True), "", 0
    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("", total=len(tests))
        for done, test in enumerate(tests):
            if part != part_of(test.name) and not console.is_terminal and not runner.gave_up:
                console.out(f"{done}/{len(tests)} {part_of(test.name)}")
            part = part_of(test.name)
            progress.update(bar, completed=done, description=part + f", {failed} failed" * bool(failed))
            result = runner.run(test)
            failed += result.failed
            yield result


@contextmanager
def _scratch_for_hypothesis() -> Iterator[None]:
    """Hypothesis would otherwise leave a cache in the user's working directory."""
    with TemporaryDirectory(prefix="syncproof-") as folder:
        set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            set_hypothesis_home_dir(None)

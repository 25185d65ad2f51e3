"""`syncproof fuzz`: search for a failing graph, and shrink it."""

import math
import secrets
import shlex
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from syncproof_conformance.adapter import DEFAULT_TIMEOUT
from syncproof_conformance.adapter.opening import open_implementation, unreported
from syncproof_conformance.suite.judges import DEVICE, LazyDevice, device_target
from syncproof_fuzz.campaign import Campaign
from syncproof_fuzz.corpus import corpus_file, load_tapes, store_tapes
from syncproof_fuzz.findings import findings_of, read_patterns
from syncproof_fuzz.implementation import Implementation, Unsupported
from syncproof_fuzz.targets import TARGETS, Target, judge, read_trial
from syncproof_fuzz.targets.executions import unchecked_in
from syncproof_fuzz.trial import Failure, save_failure
from syncproof_model.documents import InvalidInput
from syncproof_model.printable import quoted_lines
from syncproof_model.tables.names import UnknownName
from syncproof_model.waivers import Waivers

from ..explain.wording import counted
from ..recorder.adapters import recorder_for
from .common import JsonOption
from .implementations import ImplOption, TimeoutOption
from .output import print_json, say

_SECONDS_BETWEEN_STORES = 2.0
_INTERRUPTED = 130


class Found(msgspec.Struct):
    failure: Failure
    cause: str = ""
    file: str | None = None
    replay: str | None = None


class Report(msgspec.Struct):
    ok: bool
    implementation: str
    trials: dict[str, int]
    unsupported: dict[str, int]
    seed: int | None = None
    """None when a stored corpus steered the search, so that no seed repeats it."""
    combinations: int = 0
    interrupted: bool = False
    failure: Failure | None = None
    file: str | None = None
    replay: str | None = None
    failures: list[Found] = msgspec.field(default_factory=list)
    """With `--keep-going`, one for each cause. The three fields above are those of the first."""
    waived: int = 0
    gave_up: str = ""
    early_breakdown: str = ""
    """One before the first trial, which no trial met again."""
    unchecked: tuple[str, ...] = ()
    """What the verdicts on an adapter's executions do not cover."""


def command(
    impl: ImplOption = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Repeat the trials of this seed; the corpus is then not read.")
    ] = None,
    seconds: Annotated[float, typer.Option(metavar="N", min=0, help="How long to search.")] = 30,
    target: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"Only this target, of: {', '.join(TARGETS)}, {DEVICE}.")
    ] = None,
    device: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Run each graph on Vulkan: lavapipe, gpu, or a GPU of `syncproof devices`."),
    ] = None,
    failures: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write a failure.")] = Path(),
    corpus: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where to keep the corpus, in place of the user's cache.")
    ] = None,
    replay: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Try one failure again, or a case's graph.")
    ] = None,
    keep_going: Annotated[
        bool, typer.Option("--keep-going", help="Go on after a failure, and keep one for each cause.")
    ] = False,
    waivers_path: Annotated[
        Path | None, typer.Option("--waivers", metavar="FILE", help="Known findings that do not end the search.")
    ] = None,
    timeout: TimeoutOption = DEFAULT_TIMEOUT,
    as_json: JsonOption = False,
) -> None:
    """Search for a graph that the implementation gets wrong, and shrink it to a file that replays.

    Ctrl-C ends the search and keeps the corpus.
    """
    if math.isnan(seconds):
        raise InvalidInput("not a number", source="--seconds")
    vulkan, waivers = LazyDevice(device), read_patterns(waivers_path)
    known = TARGETS | {DEVICE: device_target(vulkan)}
    targets = _chosen_targets(known, [*(target or ()), *[DEVICE] * bool(device)], is_reference=impl is None)
    with open_implementation(impl, timeout, recorder_for(device), learn=not replay) as implementation, closing(vulkan):
        if implementation.features.executes:
            if others := set(target or ()) - {"declarations"}:
                raise InvalidInput(f"this adapter executes graphs, so it has no {min(others)}", source="--target")
            targets = {"declarations": known["declarations"]}
        if DEVICE in targets:
            vulkan.open()  # a first download must not use up the search's time
        if replay:
            report = _replay(replay, implementation, known, waivers)
        else:
            tapes = corpus_file(corpus, implementation.features)
            report = _search(implementation, targets, seed, seconds, tapes, waivers, keep_going=keep_going)
            if report.ok and not report.waived and (early := unreported(implementation, (), waivers)):
                report.ok, report.early_breakdown = False, early
    try:
        for found in () if replay else report.failures:
            found.file = str(save_failure(found.failure, failures, f"syncproof fuzz, on {report.implementation}"))
            same_set_up = [*(["--impl", impl] if impl else []), *(["--device", device] if device else [])]
            found.replay = shlex.join(["syncproof", "fuzz", "--replay", found.file, *same_set_up])
    finally:  # a folder that cannot be written must not hide what was found
        for first in report.failures[:1]:
            report.failure, report.file, report.replay = first.failure, first.file, first.replay
        if as_json:
            print_json(report)
        else:
            say(*_in_words(report))
    raise typer.Exit(0 if report.ok else _INTERRUPTED if report.interrupted and not report.failure else 1)


def _chosen_targets(known: Mapping[str, Target], named: Sequence[str], *, is_reference: bool) -> dict[str, Target]:
    """By default, all that need no device."""
    possible = [name for name, target in known.items() if is_reference or target.tests_others]
    for name in named:
        if name not in possible:
            cause = f"{name} does not test an --impl" if name in known else UnknownName("target", name, known)
            raise InvalidInput(f"{cause} (one of {', '.join(possible)})", source="--target")
    return {name: known[name] for name in possible if name in (named or TARGETS)}


def _replay(path: Path, implementation: Implementation, known: Mapping[str, Target], waivers: Waivers) -> Report:
    trial = read_trial(path, known)
    try:
        failure = judge(trial, implementation, targets=known)
    except Unsupported:
        return Report(False, implementation.name, {}, {trial.target: 1})
    waived = bool(failure and all(finding.waived for finding in findings_of(failure, waivers, trial.target)))
    found = [Found(failure)] if failure and not waived else []
    return Report(not found, implementation.name, {trial.target: 1}, {}, failures=found, waived=int(waived))


def _search(
    implementation: Implementation,
    targets: Mapping[str, Target],
    seed: int | None,
    seconds: float,
    tapes: Path,
    waivers: Waivers,
    *,
    keep_going: bool,
) -> Report:
    stored = load_tapes(tapes) if seed is None else {}
    seed = secrets.randbelow(1 << 32) if seed is None else seed
    campaign = Campaign(implementation, list(targets), seed, stored, targets, waivers)
    interrupted = False
    try:
        _search_with_progress(campaign, seconds, tapes, keep_going=keep_going)
    except KeyboardInterrupt:
        interrupted = True
    if not store_tapes(tapes, campaign.corpora):
        say(f"syncproof: the corpus is not kept, since {tapes.parent} cannot be written", err=True)
    found = [Found(failure, cause) for cause, failure in campaign.by_cause.items()]
    found += [Found(campaign.failure)] if campaign.failure else []
    return Report(
        ok=bool(campaign.judged) and not (found or interrupted or campaign.gave_up),
        implementation=implementation.name,
        trials=dict(campaign.judged),
        unsupported=dict(campaign.unsupported),
        seed=None if stored else seed,
        combinations=campaign.combinations,
        interrupted=interrupted,
        failures=found,
        waived=campaign.waived,
        gave_up=campaign.gave_up,
        unchecked=unchecked_in(each for corpus in campaign.corpora.values() for each in corpus.hits),
    )


def _search_with_progress(campaign: Campaign, seconds: float, tapes: Path, *, keep_going: bool) -> None:
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("", total=seconds if math.isfinite(seconds) else None)
        started = stored_at = time.monotonic()

        def watch() -> None:
            nonlocal stored_at
            searching = f"{campaign.judged.total():,} trials, {campaign.combinations:,} combinations"
            now = time.monotonic()
            progress.update(bar, completed=now - started, description="shrinking" if campaign.failure else searching)
            if now - stored_at > _SECONDS_BETWEEN_STORES:
                stored_at = now
                store_tapes(tapes, campaign.corpora)

        (campaign.search_on if keep_going else campaign.search)(seconds, watch)


def _in_words(report: Report) -> list[str]:
    lines = [report.implementation + ("" if report.seed is None else f", seed {report.seed}")]
    for name in report.trials | report.unsupported:
        unsupported = f", {report.unsupported[name]:,} unsupported" if name in report.unsupported else ""
        lines.append(f"  {name:<14}{report.trials.get(name, 0):>9,} tried{unsupported}")
    lines += [f"  {report.waived:,} waived"] * bool(report.waived)
    lines += [f"  unchecked: {reason}" for reason in report.unchecked]
    for found in report.failures:
        failure = found.failure
        size = f"a graph of {counted(len(failure.graph.tasks), 'task')}"
        size = "a stream of calls" if failure.target == "streams" else size
        lines += ["", f"Cause: {found.cause}"] * bool(found.cause)
        lines += quoted_lines(f"FAILED, {failure.outcome}, on {size}: {failure.why}")
        lines += [f"Saved as {found.file}", f"Replay it with: {found.replay}"] if found.file else []
    if report.failures:
        lines += ["", f"{counted(len(report.failures), 'cause')}."] * bool(report.failures[0].cause)
    elif report.gave_up:
        lines.append(f"FAILED: the search ended early, since {report.gave_up}.")
    elif report.early_breakdown:
        lines += quoted_lines(f"FAILED: {report.early_breakdown}")
    elif report.interrupted:
        lines.append("Interrupted, with no failure so far.")
    elif not report.ok:
        lines.append("FAILED: the implementation supports nothing that it was sent.")
    else:
        lines.append(f"No failure in {report.combinations:,} combinations." if report.combinations else "No failure.")
    return lines

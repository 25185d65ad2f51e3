"""Judges a program's Vulkan calls. `docs/spec/recordings.md` says what each call comes to."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

from ..calls import Call, Recording, open_recording
from ..documents import RecordingVerdict
from ..fast.walk import Walk
from ..trace.ops import Trace
from ..waivers import Waivers
from .findings import Findings
from .lowering import Lower, lower
from .program import Source
from .readings import attempts, readings

__all__ = ["check_calls", "check_recording"]

Engine = Literal["fast", "z3"]
DEFAULT_TIMEOUT = 300.0


def check_recording(
    path: str | Path,
    engine: Engine = "fast",
    *,
    waivers: Waivers | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    on_open: Callable[[Recording], None] = lambda _: None,
) -> RecordingVerdict:
    """The verdict on our own recording, or on GFXReconstruct's JSON Lines. `timeout` is z3's, in seconds."""
    with open_recording(path) as opened:
        for recording, findings in readings(opened, lambda: Findings(waivers or Waivers())):
            on_open(recording)
            judge_recording(recording, findings, engine, timeout)
    return findings.verdict()


def check_calls(
    lines: Iterable[dict[str, Any]],
    engine: Engine = "fast",
    *,
    waivers: Waivers | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> RecordingVerdict:
    """The same for GFXReconstruct's lines, already parsed. Binary arguments are bytes or lists of numbers.

    An iterator cannot be read again, so with one a shader is taken to touch all that it is bound to.
    """
    for findings in attempts(lines, lambda: Findings(waivers or Waivers())):
        judge_lines(lines, findings, engine, timeout)
    return findings.verdict()


def judge_recording(
    recording: Recording, findings: Findings, engine: Engine, timeout: float, lower: Lower = lower
) -> None:
    judge(recording.processes(), recording, findings, engine, timeout, lower)
    findings.notes.unchecked.update(recording.gaps)
    findings.notes.unchecked["what ran before the start of a trimmed capture"] += recording.trimmed


def judge_lines(
    lines: Iterable[dict[str, Any]], findings: Findings, engine: Engine, timeout: float, lower: Lower = lower
) -> None:
    functions = ((line["index"], line["function"]) for line in lines if "function" in line)
    calls = (Call(index, f["name"], f.get("thread", 0), f.get("return"), f.get("args", {})) for index, f in functions)
    judge([calls], InMemory(), findings, engine, timeout, lower)


class InMemory:
    trimmed = restoring = False

    def binary(self, value: Any) -> bytes | None:
        return bytes(value) if isinstance(value, bytes | list) else None


def judge(
    processes: Iterable[Iterator[Call]],
    source: Source,
    findings: Findings,
    engine: Engine,
    timeout: float,
    lower: Lower = lower,
) -> None:
    if engine == "z3":
        from .witnesses import Prover  # the fast engine does not pay for loading z3

        prover = Prover(findings, timeout)
        for calls in processes:
            prover.judge(calls, source, lower)
        return

    def walk(trace: Trace) -> None:
        Walk(lambda found: findings.add(found.as_fault()), exhaustive=findings.needs_every_pair).run(trace)

    for calls in processes:
        walk(lower(calls, source, findings.notes, walk))

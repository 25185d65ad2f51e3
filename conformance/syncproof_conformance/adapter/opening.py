"""Starts and ends the implementation under test."""

import json
import signal
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager

from syncproof_fuzz.findings import rule_of
from syncproof_fuzz.implementation import Implementation, Reference
from syncproof_model.waivers import Waivers

from .client import DEFAULT_TIMEOUT, Adapter
from .history import Recorder
from .learning import declined, supported_features

_CANCELLATIONS = ("SIGTERM", "SIGHUP", "SIGBREAK")
"""No system has all three."""


@contextmanager
def open_implementation(
    command: str | None,
    timeout: float = DEFAULT_TIMEOUT,
    recorder: Callable[[], Recorder] | None = None,
    *,
    learn: bool = True,
) -> Iterator[Implementation]:
    """The adapter of `command`, or without one the reference. Its process ends even if a CI job is cancelled."""
    if command is None:
        yield Reference()
        return
    with ExitStack() as stack:
        for number in (each for each in signal.Signals if each.name in _CANCELLATIONS):
            previous = signal.signal(number, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, number, previous)
        adapter = stack.enter_context(Adapter(command, timeout, recorder))
        declared = adapter.features
        if learn:
            with adapter.sounded_out():
                adapter.features = supported_features(adapter)
        if lacking := declined(declared, adapter.features):
            greeting = json.dumps({"features": lacking})[1:-1]
            print(f"syncproof: the adapter declines some graphs; to say so, greet with {greeting}", file=sys.stderr)
        yield adapter


def unreported(implementation: Implementation, rules: Collection[str], waivers: Waivers) -> str:
    """A breakdown before the first trial, unless its rule is waived or among the `rules` that trials broke."""
    early = implementation.early_breakdown if isinstance(implementation, Adapter) else None
    if not early or rule_of(early.outcome) in rules or waivers.covers("learning", rule_of(early.outcome)):
        return ""
    return f"{rule_of(early.outcome)}, while the suite was learning what it declines: {early}"

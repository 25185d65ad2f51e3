"""How soon the fuzzer finds each planted fault, and how small it makes it."""

import math
import sys
import time
from contextlib import suppress
from typing import NamedTuple

from benchmarks.planted import CONTRACT_FAULTS, FAULTS, Fault, planted
from syncproof_fuzz.campaign import Campaign
from syncproof_fuzz.features import CONTRACT, EVERYTHING, Features
from syncproof_fuzz.implementation import Reference
from syncproof_fuzz.targets import TARGETS, judge

SECONDS = 10
MOST_TASKS = 5


class Find(NamedTuple):
    trials: int
    seconds: float
    tasks: int


def measure_faults(seeds: int) -> bool:
    print(f"The worst of {seeds} seeds: trials, CPU seconds to find and shrink, and tasks left.\n")
    print("| fault | `fuzz` | contract only, as with `--impl` |\n| --- | --- | --- |")
    met = 0
    for fault in FAULTS.values():
        modes = [EVERYTHING, CONTRACT] if fault in CONTRACT_FAULTS else [EVERYTHING]
        worst = [_worst([hunt(fault, features, seed) for seed in range(seeds)]) for features in modes]
        cells = [f"{find.trials}, {find.seconds:.1f} s, {find.tasks}" if find else "MISSED" for find in worst]
        print(f"| {fault.name} | {' | '.join([*cells, ''][:2])} |", flush=True)
        met += all(find and find.seconds <= SECONDS and find.tasks <= MOST_TASKS for find in worst)
    print(f"\n{met} of {len(FAULTS)} were found within {SECONDS} s and shrunk to {MOST_TASKS} tasks, on every seed")
    return met == len(FAULTS)


def hunt(fault: Fault, features: Features, seed: int) -> Find | None:
    """A failure counts only if it goes away with the fault."""
    reference = Reference(features)
    targets = [name for name, target in TARGETS.items() if features == EVERYTHING or target.tests_others]
    campaign, start = Campaign(reference, targets, seed), time.process_time()

    def watch() -> None:  # the limit is in CPU time, so that a busy machine gives the same figures
        if time.process_time() - start > SECONDS:
            raise TimeoutError

    with planted(fault), suppress(TimeoutError):
        campaign.search(math.inf, watch)
    failure = campaign.failure
    seconds = time.process_time() - start
    if not failure:
        return None
    if judge(failure.trial, reference):
        print(f"seed {seed} fails without {fault.name} too: {failure.why}", file=sys.stderr)
        return None
    return Find(campaign.judged.total(), seconds, len(failure.graph.tasks))


def _worst(finds: list[Find | None]) -> Find | None:
    return None if None in finds else Find(*map(max, zip(*finds, strict=True)))

"""Whether the two engines agree: on every small plan, and on generated plans and streams of calls with their mutants.

python -m benchmarks.agreement --plans 100000 --streams 20000
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from syncproof_fuzz import foreign
from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.features import EVERYTHING
from syncproof_fuzz.generate import problem
from syncproof_fuzz.implementation import Reference, Refused
from syncproof_fuzz.mutate import mutate, mutate_receipt
from syncproof_fuzz.small_plans import SPACES
from syncproof_fuzz.streams import Line
from syncproof_fuzz.streams.generate import right_program
from syncproof_fuzz.streams.mutations import mutated
from syncproof_model import fast, smt
from syncproof_model.documents import Case, Graph, Plan, Receipt, encode, write_file
from syncproof_model.recordings import check_calls

T = TypeVar("T")

MOST_TASKS = (3, 4, 6, 12)
"""Each graph draws one of these limits. Few tasks leave a mutant with few other faults to hide behind."""
MUTANTS = 6
"""Of each right plan. Half as many are made of each receipt."""


class Sample(NamedTuple):
    kind: str
    graph: Graph
    plan: Plan
    receipt: Receipt | None = None


def small() -> Iterator[Sample]:
    for name, space in SPACES.items():
        yield from (Sample(f"small: {name}", graph, plan) for graph, plan in space())


def generated(seed: int) -> Iterator[Sample]:
    """A right plan and its mutants. One seed in four makes a foreign plan, and another adds receipts."""
    choices, is_foreign = Seeded(seed), seed % 4 == 0
    drawn = problem(choices, foreign.FEATURES if is_foreign else EVERYTHING, choices.pick(MOST_TASKS))
    graph, source = drawn.graph, "foreign" if is_foreign else "compiled"
    try:
        if is_foreign:
            plan = foreign.foreign_plan(choices, graph, drawn.topology)
        else:
            plan = Reference().compile(graph, drawn.topology, drawn.options)
    except Refused:  # some options ask the compiler to refuse what it would have to synchronize
        return
    yield Sample(source, graph, plan)
    for number in range(MUTANTS):
        _, mutant = mutate(choices, graph, plan)
        yield Sample(f"{source}, mutated", graph, mutate(choices, graph, mutant)[1] if number == 0 else mutant)
    if seed % 4 == 1:
        frames = choices.between(1, 3) if plan.repeat else 1
        receipt = Reference().submit(graph, plan, choices.some(range(8), 15), frames, retry=choices.chance(50))
        yield Sample("receipt", graph, plan, receipt)
        for _ in range(MUTANTS // 2):
            yield Sample("receipt, mutated", graph, plan, mutate_receipt(choices, graph, plan, receipt)[1])


def disagreements(samples: Iterable[Sample], tally: Counter[tuple[str, bool]]) -> Iterator[Case]:
    """Each is a case that expects what the fast engine says. `tally` counts right and wrong plans by kind."""
    for kind, graph, plan, receipt in samples:
        broken = fast.broken_rules(graph, plan, receipt)
        for feature in [kind, *_features(graph, plan)]:
            tally[feature, not broken] += 1
        if smt.is_right(graph, plan, receipt) == bool(broken):
            groups = tuple(sorted({rule.partition(".")[0] for rule in broken}))
            yield Case(name=kind, graph=graph, plan=plan, receipt=receipt, expect=groups or "ok")


def streams(seed: int) -> Iterator[tuple[str, list[Line]]]:
    """A right program and its mutants, each with its kind of change."""
    choices = Seeded(seed)
    lines = right_program(choices, choices.pick(MOST_TASKS)).lines
    yield "right", lines
    for number in range(MUTANTS):
        change, mutant = mutated(choices, lines)
        yield (change, mutant) if number else ("two changes", mutated(choices, mutant)[1])


def stream_disagreements(
    samples: Iterable[tuple[str, list[Line]]], tally: Counter[tuple[str, bool]]
) -> Iterator[list[Line]]:
    """Also each right program that the engines agree to reject."""
    for kind, lines in samples:
        quick, solved = check_calls(lines), check_calls(lines, engine="z3")
        tally[kind, quick.ok] += 1
        if (quick.ok, quick.proved) != (solved.ok, solved.proved) or (kind == "right" and not quick.ok):
            yield lines


def _features(graph: Graph, plan: Plan) -> list[str]:
    present = {
        "frames": plan.repeat,
        "memory": plan.memory,
        "the host": any(packet.queue == "host" for packet in plan.packets),
        "a swapchain": any(resource.lifetime == "swapchain" for resource in graph.resources),
        "a handoff": any(part.release for r in graph.resources if r.initial for part in r.initial.parts),
    }
    return [f"with {feature}" for feature, is_there in present.items() if is_there]


def _with_progress(samples: Iterable[T]) -> Iterator[T]:
    for done, sample in enumerate(samples, 1):
        yield sample
        if done % 5000 == 0:
            print(f"{done} compared", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plans", type=int, default=100_000, help="how many to generate; 0 leaves out plans")
    parser.add_argument("--streams", type=int, default=20_000, help="how many to generate")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--out", type=Path, default=Path(), help="the folder for disagreements")
    arguments = parser.parse_args()

    def sampled(make: Callable[[int], Iterator[T]], most: int) -> Iterator[T]:
        return _with_progress(islice((sample for seed in count(arguments.seed) for sample in make(seed)), most))

    found = 0
    tally: Counter[tuple[str, bool]] = Counter()
    plans = [small(), sampled(generated, arguments.plans)] if arguments.plans else []
    parts = [("json", map(encode, disagreements(samples, tally))) for samples in plans]
    differing = stream_disagreements(sampled(streams, arguments.streams), tally)
    for suffix, files in [*parts, ("jsonl", (b"".join(map(encode, lines)) for lines in differing))]:
        tally.clear()
        start = time.monotonic()
        for content in files:
            found += 1
            write_file(arguments.out / f"disagreement-{found}.{suffix}", content)
        for kind in sorted({kind for kind, _ in tally}):
            print(f"{kind:28} {tally[kind, True]:7} right {tally[kind, False]:7} wrong")
        print(f"{time.monotonic() - start:.0f} s; {found} disagreements so far\n", flush=True)
    sys.exit(bool(found))


if __name__ == "__main__":
    main()

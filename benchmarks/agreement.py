"""Whether the two engines agree: on every small plan, and on generated plans and streams of calls with their mutants.

python -m benchmarks.agreement --plans 220000 --streams 30000
"""

import argparse
import gc
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import chain, count, islice
from pathlib import Path
from typing import NamedTuple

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

MOST_TASKS = (3, 4, 6, 12)
"""Each graph draws one of these limits. Few tasks leave a mutant with few other faults to hide behind."""
MOSTLY_FEW_TASKS = (3,) * 7 + (4,) * 6 + (6,) * 2 + (12,)
"""For a long run. z3 takes several times as long over a large graph."""
BATCH = 1000
"""Samples that one process judges at a time. A seed gives about seven, so batches this far apart share no seed."""
MUTANTS = 6
"""Of each right plan. Half as many are made of each receipt."""


class Sample(NamedTuple):
    kind: str
    graph: Graph
    plan: Plan
    receipt: Receipt | None = None


def generated(seed: int, sizes: Sequence[int] = MOST_TASKS) -> Iterator[Sample]:
    """A right plan and its mutants. One seed in four makes a foreign plan, and another adds receipts."""
    choices, is_foreign = Seeded(seed), seed % 4 == 0
    drawn = problem(choices, foreign.FEATURES if is_foreign else EVERYTHING, choices.pick(sizes))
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


def streams(seed: int, sizes: Sequence[int] = MOST_TASKS) -> Iterator[tuple[str, list[Line]]]:
    """A right program and its mutants, each with its kind of change."""
    choices = Seeded(seed)
    lines = right_program(choices, choices.pick(sizes)).lines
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


class Batch(NamedTuple):
    source: str
    """`plans`, `streams`, or the name of a space of small plans."""
    seed: int = 0
    size: int = 0


class Outcome(NamedTuple):
    tally: Counter[tuple[str, bool]]
    files: list[tuple[str, bytes]]
    """Of disagreements: a suffix and the content."""


def compare(batch: Batch) -> Outcome:
    """A mutant that comes out the same as another of its seed is left out."""
    tally: Counter[tuple[str, bool]] = Counter()
    if batch.source == "streams":
        distinct = (_distinct(streams(seed, MOSTLY_FEW_TASKS)) for seed in count(batch.seed))
        differing = stream_disagreements(islice(chain.from_iterable(distinct), batch.size), tally)
        files = [("jsonl", b"".join(map(encode, lines))) for lines in differing]
        return Outcome(Counter({(f"stream: {kind}", ok): n for (kind, ok), n in tally.items()}), files)
    if batch.source == "plans":
        distinct = (_distinct(generated(seed, MOSTLY_FEW_TASKS)) for seed in count(batch.seed))
        samples = islice(chain.from_iterable(distinct), batch.size)
    else:
        samples = (Sample(f"small: {batch.source}", graph, plan) for graph, plan in SPACES[batch.source]())
    return Outcome(tally, [("json", encode(case)) for case in disagreements(samples, tally)])


def _distinct(samples: Iterable[tuple]) -> Iterator[tuple]:
    seen: list[tuple] = []
    for sample in samples:
        if sample[1:] not in seen:
            seen.append(sample[1:])
            yield sample


def _collect_seldom() -> None:
    gc.freeze()
    gc.set_threshold(100_000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--plans", type=int, default=220_000, help="how many plans and receipts to generate")
    parser.add_argument("--streams", type=int, default=30_000, help="how many streams of calls to generate")
    parser.add_argument("--small", action=argparse.BooleanOptionalAction, default=True, help="all small plans too")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many processes")
    parser.add_argument("--out", type=Path, default=Path(), help="the folder for disagreements")
    arguments = parser.parse_args()

    batches = [Batch(name) for name in SPACES if arguments.small]
    for source, total in (("streams", arguments.streams), ("plans", arguments.plans)):
        batches += [Batch(source, arguments.seed + at, min(BATCH, total - at)) for at in range(0, total, BATCH)]
    tally: Counter[tuple[str, bool]] = Counter()
    found = 0
    with ProcessPoolExecutor(arguments.jobs, initializer=_collect_seldom) as pool:
        for outcome in pool.map(compare, batches):
            tally += outcome.tally
            for suffix, content in outcome.files:
                found += 1
                write_file(arguments.out / f"disagreement-{found}.{suffix}", content)
            print(f"{_total(tally, True) + _total(tally, False)} compared, {found} disagreements", file=sys.stderr)
    for kind in sorted({kind for kind, _ in tally}):
        print(f"{kind:36} {tally[kind, True]:7} right {tally[kind, False]:7} wrong")
    print(f"{'in all':36} {_total(tally, True):7} right {_total(tally, False):7} wrong; {found} disagreements")
    sys.exit(bool(found))


def _total(tally: Counter[tuple[str, bool]], ok: bool) -> int:
    """The rows that start with `with` count plans again, by feature."""
    return sum(n for (kind, is_ok), n in tally.items() if is_ok == ok and not kind.startswith("with "))


if __name__ == "__main__":
    main()

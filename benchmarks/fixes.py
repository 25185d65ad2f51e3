"""How often the fix for a single mutation of a right plan restores that plan, or makes a right one that is no wider.

Run as `python -m benchmarks.fixes [FIRST_SEED] [MUTANTS]`. Every mutation of the fuzzer takes part, and every wrong
mutant counts, whether or not it gets edits. Making a one-frame plan repeat is shown apart as well: the original of that
mutant never ran a second frame, so whatever orders the frames is wider than it.

A plan is no wider than the original when it runs each task on the same queue, and:

- each barrier entry that is new or changed does only what entries of that queue did which are gone: it orders no other
  stages, flushes and shows no other accesses or cells, and makes no other transfer, nor a transition where none was;
- each wait that is new or changed holds back no other tasks or stages, and waits for no other tasks, than one of the
  original's; and no signal, acquire or present has more stages.

Where in its queue an entry stands, and where a resource lies in memory, are not compared.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count, islice, product
from typing import NamedTuple

from benchmarks.workloads import SHAPES, make
from syncproof.compiler import Options, compile_graph
from syncproof_fuzz import foreign
from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.features import EVERYTHING
from syncproof_fuzz.generate import problem
from syncproof_fuzz.implementation import Reference
from syncproof_fuzz.mutate import mutate
from syncproof_model.documents import TOPOLOGIES, Barrier, Graph, Plan, ResolvedGraph, from_builtins, resolve_graph
from syncproof_model.documents.edits import apply_edits
from syncproof_model.documents.ranges import Spans, spans_of, without_spans
from syncproof_model.fast import broken_rules, check
from syncproof_model.plans.subjects import resolve
from syncproof_model.plans.timeline import Frame, is_in_plan
from syncproof_model.trace.effects import effect_of
from syncproof_model.trace.scopes import awaited, signalled

Source = Callable[[int], tuple[Graph | ResolvedGraph, Plan]]


def of_the_reference(seed: int) -> tuple[Graph, Plan]:
    made = problem(Seeded(seed), EVERYTHING, 12)
    return made.graph, Reference().compile(made.graph, made.topology, made.options)


def of_the_second_planner(seed: int) -> tuple[Graph, Plan]:
    made = problem(choices := Seeded(seed), foreign.FEATURES, 8)
    return made.graph, foreign.foreign_plan(choices, made.graph, made.topology)


def of_a_workload(seed: int) -> tuple[ResolvedGraph, Plan]:
    return _workload(seed // 40)


@cache
def _workload(seed: int) -> tuple[ResolvedGraph, Plan]:
    graph = resolve_graph(from_builtins(make(list(SHAPES)[seed % len(SHAPES)], 100, seed), Graph))
    return graph, compile_graph(graph, TOPOLOGIES["discrete"], Options(in_flight=2) if seed % 3 == 0 else Options())


SOURCES: dict[str, Source] = {
    "the reference's plans for generated graphs": of_the_reference,
    "the fuzzer's second planner": of_the_second_planner,
    "the reference's plans for workloads of 100 tasks": of_a_workload,
}


class Mutant(NamedTuple):
    seed: int
    mutation: str
    graph: ResolvedGraph
    original: Plan
    plan: Plan

    def fixed(self) -> Plan:
        violations = check(self.graph, self.plan).violations
        return apply_edits(self.plan, [edit for each in violations if each.fix for edit in each.fix.edits])

    def outcome(self) -> str:
        if broken_rules(self.graph, fixed := self.fixed()):
            return "still wrong"
        return "wider" if excess(self.graph, fixed, self.original) else "no wider"


def wrong_mutants(source: Source, first_seed: int) -> Iterator[Mutant]:
    for seed in count(first_seed):
        graph, original, _ = resolve(*source(seed), None)
        mutation, plan = mutate(Seeded(seed), Graph(graph.resources, graph.tasks), original)
        if broken_rules(graph, plan):
            yield Mutant(seed, mutation, graph, original, plan)


# What is wider


def excess(graph: ResolvedGraph, plan: Plan, original: Plan) -> list[object]:
    """All in which `plan` is wider than `original`."""
    found: list[object] = list(_tasks(plan).keys() - _tasks(original).keys())
    entries, before = _entries(plan), _entries(original)
    gone = [(where, _deeds(graph, original, where[1], entry)) for where, entry in before - entries]
    for where, entry in entries - before:
        for deed, spans in _deeds(graph, plan, where[1], entry).items():
            done = (span for there, deeds in gone if there == where for span in _done(deeds, deed))
            found += [(entry, deed)] * bool(without_spans(spans, done))
    known = _semaphores(original)
    for sort, sets in _semaphores(plan):
        if not any(sort == other and all(map(frozenset.issubset, sets, wider)) for other, wider in known):
            found.append((sort, sets))
    return found


def _frames(plan: Plan) -> list[Frame]:
    return [Frame(plan.frame(number), "") for number in range(2 if plan.repeat else 1)]


def _tasks(plan: Plan) -> Counter[object]:
    packets = [(n, packet) for n, frame in enumerate(_frames(plan)) for packet in frame.packets]
    return Counter((n, packet.queue, each.task) for n, packet in packets for each in packet.commands if each.task)


def _entries(plan: Plan) -> Counter[tuple[tuple[str, str], Barrier]]:
    packets = [(name, packet) for name, listed in plan.packet_lists().items() for packet in listed]
    return Counter(((name, p.queue), entry) for name, p in packets for c in p.commands for entry in c.barriers or ())


_ALL_CELLS = ((0, 1 << 64),)
Deed = tuple[object, object]
"""What an entry does, and to which resource; None for all."""


def _deeds(graph: ResolvedGraph, plan: Plan, queue: str, entry: Barrier) -> dict[Deed, Spans]:
    resource = graph.resources[graph.resource_index[entry.resource]] if entry.resource else None
    effect, _ = effect_of(entry, resource, next(each for each in plan.queues if each.id == queue))
    deeds: dict[Deed, Spans] = {(pair, None): _ALL_CELLS for pair in product(effect.first.stages, effect.second.stages)}
    on_memory: list[object] = [*product(["flushes"], effect.first.kinds), *product(["shows"], effect.second.kinds)]
    on_memory += [effect.families] * bool(effect.families) + ["transition"] * (effect.old_layout != effect.new_layout)
    if resource is None or resource.kind == "domain":
        return deeds | {(deed, None): _ALL_CELLS for deed in on_memory}
    return deeds | {(deed, (entry.resource, entry.previous)): spans_of(resource, entry) for deed in on_memory}


def _done(deeds: dict[Deed, Spans], deed: Deed) -> Spans:
    return deeds.get(deed, ()) + deeds.get((deed[0], None), ())


def _semaphores(plan: Plan) -> list[tuple[object, tuple[frozenset[object], ...]]]:
    """Each operation's sort, with the sets that must not grow."""
    frames = _frames(plan)

    @cache
    def behind(number: int, position: int) -> frozenset[object]:
        """The tasks up to the end of a packet, on its queue and through waits."""
        packets = frames[min(number, 1)].packets
        packet = packets[position]
        own = frozenset[object]((number, command.task) for command in packet.commands if command.task)
        earlier = [n for n in range(position) if packets[n].queue == packet.queue][-1:]
        return own.union(
            *(behind(number, n) for n in earlier), *(met(number, position, n) for n in range(len(packet.waits)))
        )

    def met(number: int, position: int, index: int) -> frozenset[object]:
        wait = frames[min(number, 1)].packets[position].waits[index]
        if not is_in_plan(wait, number):
            return frozenset((wait.queue, value) for value in range(min(wait.value, 99) * wait.outside))
        source = frames[min(number - wait.frames_ago, 1)].meets(wait)
        assert source is not None
        older = [task for n in range(number - wait.frames_ago) for task in _all_on(frames[min(n, 1)], wait.queue, n)]
        return behind(number - wait.frames_ago, source).union(older)

    found: list[tuple[object, tuple[frozenset[object], ...]]] = []
    for number in (0, 1, 2) if plan.repeat else (0,):
        packets = frames[min(number, 1)].packets
        for position, packet in enumerate(packets):
            held = _all_on(Frame(packets[position:], ""), packet.queue, number)
            for index, wait in enumerate(packet.waits):
                if tasks := met(number, position, index):
                    found.append((("wait", number, packet.queue), (tasks, held, awaited(wait.stages).stages)))
            if packet.signal:
                found.append((("signal", packet.queue), (signalled(packet.signal.stages).stages,)))
            found += [(("acquire", each.resource), (awaited(each.stages).stages,)) for each in packet.acquires]
            found += [(("present", each.resource), (signalled(each.stages).stages,)) for each in packet.presents]
    return found


def _all_on(frame: Frame, queue: str, number: int) -> frozenset[object]:
    return frozenset(
        (number, c.task) for packet in frame.packets if packet.queue == queue for c in packet.commands if c.task
    )


def main(first_seed: int = 1_000_000, mutants: int = 2000) -> None:
    sys.setrecursionlimit(10_000)
    outcomes = ("no wider", "wider", "still wrong")
    tallies: dict[str, Counter[str]] = {}
    by_mutation: dict[str, Counter[str]] = defaultdict(Counter)
    made_to_repeat: Counter[str] = Counter()
    for name, source in SOURCES.items():
        tallies[name] = Counter()
        for mutant in islice(wrong_mutants(source, first_seed), mutants // (4 if source is of_a_workload else 1)):
            outcome = mutant.outcome()
            tallies[name][outcome] += 1
            by_mutation[f"`{mutant.mutation}`"][outcome] += 1
            made_to_repeat[outcome] += bool(mutant.plan.repeat and not mutant.original.repeat)
    tallies["all"] = sum(tallies.values(), Counter())
    tallies["all but one-frame plans that were made to repeat"] = tallies["all"] - made_to_repeat
    for title, rows in (("mutation", dict(sorted(by_mutation.items()))), ("mutants of", tallies)):
        print(f"\n| {title} | wrong | {' | '.join(outcomes)} |\n| --- | --- | --- | --- | --- |")
        for name, tally in rows.items():
            shares = " | ".join(f"{tally[outcome] / tally.total():.1%}" for outcome in outcomes)
            print(f"| {name} | {tally.total():,} | {shares} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""Gives each task its value, runs its steps on the CPU, and prepares the commands that run them on the device."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from syncproof_conformance.replay.bench import Bench, Probe
from syncproof_conformance.replay.commands import Commands
from syncproof_conformance.replay.oracle import Oracle, Write
from syncproof_conformance.replay.outcome import WrongData
from syncproof_conformance.replay.probes import add_commands
from syncproof_conformance.replay.script import Step
from syncproof_conformance.replay.subjects import Subjects
from syncproof_conformance.replay.texels import codec
from syncproof_conformance.replay.tracking import Target
from syncproof_model.documents import Queue, Region, ResolvedGraph
from syncproof_model.documents.ranges import regions_of

_LARGEST_COUNT = 13  # the words of an indirect buffer become counts of draws and dispatches


class Director:
    def __init__(self, graph: ResolvedGraph, subjects: Subjects, numbers: Iterator[int], plan_is_right: bool) -> None:
        self.graph, self.subjects, self.oracle = graph, subjects, Oracle()
        self.stand_ins: dict[str, None] = {}
        self.comparisons = 0
        self._numbers, self._plan_is_right = numbers, plan_is_right
        self._counts = Counter[Target]()

    def prepare(
        self, bench: Bench, commands: Commands, author: str, steps: Sequence[Step], queue: Queue | None
    ) -> None:
        """Add one task's steps to `commands`. Call it in list order."""
        number = next(self._numbers)
        writes: dict[Target, Write] = {}
        earlier: dict[Target, list[Step]] = defaultdict(list)
        for step in itertools.chain.from_iterable(map(self._made_safe, steps)):
            if step.write and step.target not in writes:
                writes[step.target] = Write(author, number, self._word(step.target, number))
            write = writes[step.target] if step.write else None
            probe = Probe(bench, commands, step, author, queue, self.oracle.run(step, write), write)
            add_commands(probe, self.subjects[step.target], earlier[step.target])
            earlier[step.target].append(step)
            if step.stands_in:
                (stage, access), (real, _) = min(step.declared), min(step.kinds)
                name = self.graph.resources[step.target.resource].id
                self.stand_ins[f"{access} in {stage} on {name!r}: made in {real}"] = None

    def compare(self, bench: Bench, order: str) -> Iterator[WrongData]:
        """Once the bench's commands have run."""
        self.comparisons += len(bench.checks)
        for probe, look in bench.checks:
            if mismatch := look():
                resource = self.graph.resources[probe.step.target.resource]
                region = Region() if resource.kind == "domain" else regions_of(resource, [mismatch.span])[0]
                author = next(filter(mismatch.is_by, reversed(self.oracle.history[probe.step.target])), None)
                expected = " or ".join(write.author for write in mismatch.expected[-4:])
                seen = f"the value of {author.author}" if author else "another value"
                yield WrongData(probe.reader, resource.id, region, f"that of {expected}", seen, order)

    def _word(self, target: Target, number: int) -> bytes:
        if not self.subjects.holds_counts(target):
            return codec("R8G8B8A8_UINT", "COLOR").encode(number)
        self._counts[target] += 1
        return (self._counts[target] % _LARGEST_COUNT + 1).to_bytes(4, "little")

    def _made_safe(self, step: Step) -> list[Step]:
        """What an alias left in memory would make a draw or a dispatch of billions, so a copy reads that instead."""
        at_risk = ("DRAW_INDIRECT", "INDIRECT_COMMAND_READ") in step.kinds and step.target in self.subjects.placed
        return step.by_copy() if at_risk and not (self._plan_is_right and self.oracle.is_defined(step)) else [step]

"""Runs an entry point once for all its invocations. Where a branch can go both ways it takes both, each with what its
condition says, and joins their states where they meet."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from .. import opcodes as op
from .footprints import Footprints
from .forms import Claims, Facts, Form
from .graphs import Graph, Loop, Node
from .launch import Answer
from .loops import any_round, every_round
from .numbers import equal
from .program import Program
from .steps import Steps
from .values import EITHER, Number, State, Truth, Unbounded, Value, joined

_RETURNED = 0
"""No id is 0. It stands for the block after a function, and for the variable that holds its result."""
_DEEPEST_CALL = 32

Arrivals = defaultdict[int, list[State]]
"""By the block that they have come to."""


class Machine(Steps):
    def __init__(self, program: Program, answer: Answer, most_steps: int) -> None:
        super().__init__(program, answer)
        self.steps, self._most_steps = 0, most_steps
        self._changing: defaultdict[int, set[int]] = defaultdict(set)
        self._depth = 0

    def run(self) -> Footprints:
        program, declarations = self.program, self.program.declarations
        if any(type[0] == op.UNTYPED_POINTER for type in declarations.types.values()):
            raise Unbounded
        for id, variable in declarations.variables.items():
            if variable.storage == op.INPUT and program.declared(id):
                self.memory[id] = self.built_ins.value(program.built_in(id) or 0, program.bits(variable.type))
            elif variable.storage == op.PRIVATE and program.declared(variable.initializer):
                self.memory[id] = self.held(variable.initializer)
        self.call(program.entry, ())
        return self.outside.gathered.footprints()

    def call(self, function: int, arguments: Sequence[Value]) -> tuple[bool, Value]:
        if self._depth == _DEEPEST_CALL:
            raise Unbounded
        graph, outer = self.program.graph(function), self.values
        self.values, self._depth = dict(zip(graph.parameters, arguments, strict=True)), self._depth + 1
        ends = self._run(graph, graph.body, State(self.facts, self.memory))[_RETURNED]
        own, self.values, self._depth = self.values, outer, self._depth - 1
        if not ends:
            return False, None
        kept = [State(facts, {id: each for id, each in memory.items() if id not in own}) for facts, memory in ends]
        self.facts, self.memory = joined(kept)
        return True, self.memory.pop(_RETURNED, None)

    def _run(self, graph: Graph, body: list[Node | Loop], start: State) -> Arrivals:
        """Gives the states that leave `body`, or come back to its start."""
        arrivals: Arrivals = defaultdict(list, {body[0].label: [State(start.facts, dict(start.memory))]})
        for unit in body:
            if states := arrivals.pop(unit.label, None):
                state = joined(states)
                for label, after in (
                    self._block(graph, unit, state) if isinstance(unit, Node) else self._loop(graph, unit, state)
                ):
                    arrivals[label].append(after)
        return arrivals

    def _loop(self, graph: Graph, loop: Loop, entry: State) -> list[tuple[int, State]]:
        """Within a trial round of an outer loop, one of its own is enough. So nesting does not multiply the work."""
        is_trial, self.is_trial = self.is_trial, True
        exits: Arrivals = defaultdict(list)

        def round(start: State) -> State | None:
            nonlocal exits
            exits = self._run(graph, loop.body, start)
            return joined(again) if (again := exits.pop(loop.label, None)) else None

        if is_trial:
            any_round(entry, self._changing[loop.label], round)
        else:
            start = every_round(entry, self._changing[loop.label], round)
            self.is_trial = False
            round(start)
        return [(label, state) for label, states in exits.items() for state in states]

    def _block(self, graph: Graph, node: Node, state: State) -> list[tuple[int, State]]:
        self.facts, self.memory = state
        self.steps += 4 + len(node.steps) + len(self.memory) // 8 + self.facts.atoms.work
        self.facts.atoms.work = 0
        if self.steps > self._most_steps:
            raise Unbounded
        for type, id, _ in node.phis:
            self.set(type, id, self.memory.pop(id, None))
        if not all(map(self.step, node.steps)):
            return []
        opcode = node.exit[0] & 0xFFFF
        if opcode in (op.RETURN, op.RETURN_VALUE):
            self.memory[_RETURNED] = self.held(node.exit[1]) if opcode == op.RETURN_VALUE else None
            return [(_RETURNED, State(self.facts, self.memory))]
        ways = []
        for label, claims in self._branches(node, self.facts):
            if label in node.successors and (facts := self.facts.given(claims)):
                phis = {id: self.held(incoming[node.label]) for _, id, incoming in graph.nodes[label].phis}
                ways.append((label, State(facts, self.memory | phis)))
        return ways

    def _branches(self, node: Node, facts: Facts) -> Iterator[tuple[int, Claims | None]]:
        opcode, words = node.exit[0] & 0xFFFF, node.exit
        chosen = self.get(words[1]) if opcode in (op.BRANCH_CONDITIONAL, op.SWITCH) else None
        if opcode == op.BRANCH_CONDITIONAL:
            truth = chosen if isinstance(chosen, Truth) else EITHER
            yield from ((words[2], truth.yes), (words[3], truth.no))
        elif isinstance(chosen, Number) and chosen.bits <= 32:
            cases = [equal(facts, chosen, Number(chosen.bits, Form((), case))) for case in words[3::2]]
            yield from zip(words[4::2], (case.yes for case in cases), strict=True)
            yield words[2], None if any(case.no is None for case in cases) else {}
        else:
            yield from ((label, {}) for label in node.successors)

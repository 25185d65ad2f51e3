"""Generated graphs, with our plans and with plans shaped like other people's. The model judges."""

import contextlib
import functools
import random

import msgspec
import pytest
from msgspec.structs import replace

from syncproof.compiler import Options, compile_graph
from syncproof.runtime import Declaration, Rejected, Scheduler
from syncproof.runtime.backend.simulated import SimulatedBackend, failing
from syncproof.runtime.simulation import simulate, stand_ins
from syncproof.runtime.waits import Waits
from syncproof_fuzz import foreign
from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.features import EVERYTHING
from syncproof_fuzz.generate import seeded_problem
from syncproof_model.documents import Final, InvalidInput, Task, Use
from syncproof_model.fast import broken_rules, check
from syncproof_model.tables.layouts import NEVER_A_TARGET

SEEDS = range(120)


@functools.cache
def planned(seed):
    problem = seeded_problem(seed, foreign.FEATURES if seed % 2 else EVERYTHING)
    graph, topology = problem.graph, problem.topology
    if seed % 2:
        return graph, topology, foreign.foreign_plan(Seeded(seed), graph, topology)
    return graph, topology, compile_graph(graph, topology, msgspec.convert(problem.options, Options))


def test_receipts_are_right_under_rejections():
    for seed in SEEDS:
        graph, _, plan = planned(seed)
        chance = random.Random(seed)
        rejections = chance.sample(range(8 * len(plan.packets) + 2), 2)
        receipt = simulate(graph, plan, rejections, frames=7, retry=chance.random() < 0.5, checker=check)
        assert broken_rules(graph, plan, receipt) == [], seed


def test_settled_frames_submit_what_deciding_afresh_would(monkeypatch):
    def submitted(graph, topology, plan):
        batches, backend = [], SimulatedBackend(topology)
        names = {
            handle: (q, kind)
            for q, pair in backend.timelines.items()
            for kind, handle in enumerate(msgspec.structs.astuple(pair))
        }
        real = backend.submit

        def submit(batch, commands, values):
            real(batch, commands, values)
            last = backend.pending[commands.queue][-1]
            batches.append([(names[s.handle], s.value, s.stages) for s in (*last.waits, *last.signals)])

        backend.submit = submit
        with started(graph, backend) as scheduler:
            program, resources = scheduler.admit(Declaration(graph), plan, receipt=True), stand_ins(graph)
            for _ in range(12):
                scheduler.execute(program, resources)
        return batches, program.receipt()

    repeating = [problem for problem in map(planned, SEEDS) if problem[2].repeat]
    assert len(repeating) > 15
    cached = [submitted(*problem) for problem in repeating]
    monkeypatch.setattr(Waits, "settled", lambda *_: False)
    assert [submitted(*problem) for problem in repeating] == cached


@pytest.mark.parametrize("rejections", [0, 1])
def test_whatever_a_graph_leaves_the_next_can_import(rejections):
    imports = 0
    for seed in SEEDS:
        graph, topology, plan = planned(seed)
        backend, chance = SimulatedBackend(topology), random.Random(seed)
        with started(graph, backend) as scheduler:
            program, resources = scheduler.admit(Declaration(graph), plan), stand_ins(graph)
            backend.fault = failing(
                {("submit", chance.randrange(2 * len(plan.packets) + 1)): Rejected()} if rejections else {}
            )
            with contextlib.suppress(Rejected):
                while program.frames < 3 and not program.spent:
                    scheduler.execute(program, resources)
            backend.fault, declaration = failing({}), Declaration()
            for resource in graph.resources:
                try:
                    handoff = scheduler.handoff(program, resource.id, salvage=True)
                except InvalidInput:
                    continue
                declaration.add_import(handoff)
                declaration.add_task(Task(resource.id, (Use(resource.id, "COPY", ("TRANSFER_READ",)),)))
            following = scheduler.admit(declaration, receipt=True)
            scheduler.execute(
                following, {name: handoff.native or object() for name, handoff in declaration.handoffs.items()}
            )
            assert broken_rules(following.graph, following.plan, following.receipt()) == [], seed
            imports += len(declaration.handoffs)
    assert imports > 80


def test_the_model_agrees_on_the_layout_and_owner_that_are_carried():
    agreed = 0
    for seed in SEEDS:
        graph, topology, plan = planned(seed)
        with started(graph, SimulatedBackend(topology)) as scheduler:
            scheduler.execute(program := scheduler.admit(Declaration(graph), plan), stand_ins(graph))
            for position, resource in enumerate(graph.resources):
                if plan.repeat or resource.kind == "domain" or resource.lifetime not in ("persistent", "imported"):
                    continue
                parts = scheduler.handoff(program, resource.id).resource.initial.parts
                (layout, family, release), *others = {(part.layout, part.family, part.release) for part in parts}
                if not (others or release or layout in NEVER_A_TARGET):
                    resources = list(graph.resources)
                    resources[position] = replace(resource, final=Final(layout, family))
                    assert broken_rules(replace(graph, resources=tuple(resources)), plan) == [], seed
                    agreed += 1
    assert agreed > 15


@contextlib.contextmanager
def started(graph, backend):
    with Scheduler(backend) as scheduler:
        for queue, value in sorted({(completion.queue, completion.value) for completion in graph.completions}):
            scheduler.submit_outside(queue, value=value)
        yield scheduler

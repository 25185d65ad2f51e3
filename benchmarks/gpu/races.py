"""Of the plans that lack one wait or one barrier, and that the model rejects, how many really give wrong data."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator
from unittest import mock

from msgspec.structs import replace

from syncproof_conformance.replay import NotRunnable, Replayer
from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.features import RUNNABLE
from syncproof_fuzz.generate import problem
from syncproof_fuzz.implementation import Reference
from syncproof_fuzz.mutate.barriers import is_transfer, is_transition
from syncproof_fuzz.trees import parts, put
from syncproof_model.documents import TOPOLOGIES, Barrier, Graph, Plan, Wait
from syncproof_model.fast import broken_rules

from .frame import LOADS, SMOKE_LOAD, Load, Scene, are_equal
from .settings import COMPARED, Settings, print_header, print_row

KINDS = WAIT, BARRIER, TRANSITION, TRANSFER = "a wait", "a plain barrier", "a transition", "half of a transfer"
_SMALL_PLANS, _FRAME_PLANS = 200, 10
"""The most of each kind."""
_FRAME = "shaders and copies"
_RUNS = 2
"""Of each wrong plan of the heavy frame."""


def measure_races(settings: Settings) -> bool:
    _measure_small(settings)
    print()
    print_header("Frame", "Topology", "Dropped", "Wrong plans", "Wrong data in some run", "In every run")
    name, load = ("smoke", SMOKE_LOAD) if settings.smoke else (_FRAME, LOADS[_FRAME])
    return all(_measure_frame(settings, name, load, topology) for topology in COMPARED)


def wrong_plans(graph: Graph, plan: Plan, kind: str, choices: Seeded) -> Iterator[Plan]:
    """Each way to drop one thing of this kind that the model objects to, in a random order."""
    paths = [path for path, part in (*parts(plan, Wait), *parts(plan, Barrier)) if _kind_of(part) == kind]
    while paths:
        mutant = put(plan, paths.pop(choices.below(len(paths))))
        if broken_rules(graph, mutant):
            yield mutant


def _kind_of(part: Wait | Barrier) -> str:
    if isinstance(part, Wait):
        return WAIT
    return TRANSFER if is_transfer(part) else TRANSITION if is_transition(part) else BARRIER


def _measure_small(settings: Settings) -> None:
    """Each plan is replayed once, with the layer on."""
    print_header("Dropped from a generated graph's plan", "Wrong plans", "Wrong data", "Layer message", "Neither")
    count = 2 if settings.smoke else _SMALL_PLANS
    with Replayer(settings.device) as replayer:
        for kind in KINDS:
            seen = list(itertools.islice(_symptoms(replayer, kind), count))
            data, layer = (sum(column) for column in zip(*seen, strict=True))
            shares = (f"{part} ({part / count:.0%})" for part in (data, layer, seen.count((False, False))))
            print_row(kind, count, *shares)


def _symptoms(replayer: Replayer, kind: str) -> Iterator[tuple[bool, bool]]:
    """For one wrong plan of each graph that has one: whether its data was wrong, and whether the layer spoke."""
    features = replace(RUNNABLE, acceleration_structures=False)  # tracing a half-built one could hang the GPU
    for choices in map(Seeded, itertools.count()):
        made = problem(choices, features, topology=TOPOLOGIES["discrete"])
        right = Reference().compile(made.graph, made.topology, made.options)
        if plan := next(wrong_plans(made.graph, right, kind, choices), None):
            try:
                outcome = replayer.run(made.graph, plan, plan.repeat.in_flight + 1 if plan.repeat else 1)
            except NotRunnable:
                continue
            if outcome.executions:
                yield bool(outcome.wrong_data or outcome.breakdown), bool(outcome.messages)


def _measure_frame(settings: Settings, name: str, load: Load, topology: str) -> bool:
    """The layer is off. False if the right plan does not always give the same data."""
    runs = 1 if settings.smoke else _RUNS
    with settings.gpu(topology) as gpu:
        scene = Scene(gpu, load)
        with scene.graph() as graph:
            document, right, expected = graph.document(), graph.plan, scene.result_of(graph)

        def goes_wrong(plan: Plan) -> bool:
            with scene.graph() as graph:
                # The library has no way to run a plan other than its own, but its scheduler has.
                with mock.patch.object(gpu.scheduler, "admit", functools.partial(gpu.scheduler.admit, plan=plan)):
                    graph.complete()
                return not are_equal(scene.result_of(graph), expected)

        for kind in KINDS:
            plans = itertools.islice(
                wrong_plans(document, right, kind, Seeded(0)), 3 if settings.smoke else _FRAME_PLANS
            )
            if tally := Counter(sum(goes_wrong(plan) for _ in range(runs)) for plan in plans):
                print_row(name, topology, kind, tally.total(), tally.total() - tally[0], tally[runs])
        if any(goes_wrong(right) for _ in range(runs)):
            print(f"FAILED: the right plan of {name!r} on {topology} gave wrong data")
            return False
    return True

"""Graphs and plans that the tests of lint, explain and view share."""

from pathlib import Path

from msgspec.structs import replace

from benchmarks.workloads import make
from syncproof.compiler import Options, compile_graph
from syncproof.runtime.simulation import simulate
from syncproof_conformance.cases import load_cases
from syncproof_fuzz import foreign
from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.features import EVERYTHING
from syncproof_fuzz.generate import seeded_problem
from syncproof_fuzz.implementation import Reference
from syncproof_model.documents import (
    TOPOLOGIES,
    Counts,
    Graph,
    Repeat,
    Task,
    Wait,
    encode,
    from_builtins,
    resolve_graph,
    resolve_plan,
)
from tests.model.plans import COPY_IN, LOAD, STORE, barrier, buffer, graph, packet, plan, use

# `fill` on gfx1, then `blur` and `read` on gfx0. `other` has nothing to do with them.
CHAIN = graph(
    [buffer("data"), buffer("blurred"), buffer("spare")],
    fill=use("data", COPY_IN, bytes=(0, 64)),
    blur=[use("data", LOAD, bytes=(0, 64)), use("blurred", STORE)],
    read=use("blurred", LOAD),
    other=use("spare", STORE),
)


NEEDED_BARRIER, NEEDED_WAIT = barrier("blurred", STORE, LOAD), Wait("gfx1", 1)


def chain_plan(between=(NEEDED_BARRIER,), waits=(NEEDED_WAIT,)):
    return plan(packet("gfx1", "fill", signal=1), packet("gfx0", "blur", list(between), "read", "other", waits=waits))


ACROSS_FRAMES = next(case for case in load_cases() if case.name == "next frame overtakes the last reader")


def run_without_a_needed_wait(frame):
    """The reference runtime rightly elides the third packet's wait. In `frame`, the second's goes too."""
    second = packet("gfx0", "blur", NEEDED_BARRIER, "read", waits=[NEEDED_WAIT])
    third = packet("gfx0", "other", waits=[NEEDED_WAIT], signal=1)
    made = plan(packet("gfx1", "fill", signal=1), second, third, repeat=Repeat(1))
    receipt = simulate(CHAIN, made, frames=7)
    submissions = tuple(
        replace(each, waits=(), counts=Counts(1, 0, 0, 0, 1)) if (each.frame, each.packet) == (frame, 1) else each
        for each in receipt.submissions
    )
    return CHAIN, made, replace(receipt, submissions=submissions)


HOSTILE_NAMES = (
    "</script><script>window.broken = 1</script>",
    '<img src=x onerror="window.broken = 1">',
    "<!--<script>",
    "quote \" ' \\N \\ $data &amp; ${x}",
    "\u202eright to left \u2028 \x00 \x1b[31m\n",
    "__proto__",
    "\U0001f600" * 4096,
)
HOSTILE = Graph(
    tuple(map(buffer, HOSTILE_NAMES)),
    tuple(Task(name, (use(name, STORE), use(HOSTILE_NAMES[n - 1], LOAD))) for n, name in enumerate(HOSTILE_NAMES)),
    name="</title><script>window.broken = 1</script>",
)


def hostile_plan():
    """With no barriers, so that the names are in violations too."""
    made = plan(packet("gfx0", *HOSTILE_NAMES))
    queue = replace(made.queues[0], id=HOSTILE_NAMES[1])
    return replace(made, queues=(queue,), packets=(replace(made.packets[0], queue=queue.id),))


def save(**documents):
    """Each in the current folder, under its keyword."""
    for name, document in documents.items():
        Path(name).write_bytes(encode(document))


def workload(shape, tasks, topology="discrete", **options):
    made = resolve_graph(from_builtins(make(shape, tasks, 0), Graph))
    return made, compile_graph(made, TOPOLOGIES[topology], Options(**options))


def generated(style, seed):
    """A graph and a right plan: the reference's, with every feature, or one in a foreign style."""
    if style == "foreign":
        problem = seeded_problem(seed, foreign.FEATURES, 6)
        made = foreign.foreign_plan(Seeded(seed), problem.graph, problem.topology)
    else:
        problem = seeded_problem(seed, EVERYTHING, 6)
        made = Reference().compile(problem.graph, problem.topology, problem.options)
    return problem.graph, resolve_plan(resolve_graph(problem.graph), made)

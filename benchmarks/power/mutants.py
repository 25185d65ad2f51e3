"""Single mutations of right plans, judged by z3: how many of the wrong ones the fast engine and the layer catch."""

from collections import Counter
from collections.abc import Iterator
from itertools import count as every_number
from itertools import islice

from benchmarks.workloads import make
from syncproof.compiler import compile_graph
from syncproof_conformance.replay import NotRunnable, Replayer
from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.mutate import mutate
from syncproof_model import fast, smt
from syncproof_model.documents import TOPOLOGIES, Graph, Plan, from_builtins

from .plans import right_plan


def measure_mutants(count: int) -> bool:
    print("| mutants of | right | wrong | fast engine catches | its false alarms | wrong, submitted | layer catches |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    agreed = True
    with Replayer() as replayer:
        for name, mutants in {
            "generated plans": islice(_of_generated_plans(), count),
            "`frame`, 100 tasks, `discrete`": islice(_of_a_frame(), count // 5),
        }.items():
            tally = Counter(label for graph, plan in mutants for label in _judge(replayer, graph, plan))
            caught, heard = _share(tally["caught"], tally["wrong"]), _share(tally["heard"], tally["submitted"])
            cells = name, tally["right"], tally["wrong"], caught, tally["false alarm"], tally["submitted"], heard
            print(f"| {' | '.join(map(str, cells))} |", flush=True)
            agreed &= tally["caught"] == tally["wrong"] and not tally["false alarm"]
    return agreed


def _of_generated_plans() -> Iterator[tuple[Graph, Plan]]:
    for choices in map(Seeded, every_number()):
        graph, plan = right_plan(choices)
        yield graph, mutate(choices, graph, plan)[1]


def _of_a_frame() -> Iterator[tuple[Graph, Plan]]:
    graph = from_builtins(make("frame", 100, 0), Graph)
    plan = compile_graph(graph, TOPOLOGIES["discrete"])
    return ((graph, mutate(choices, graph, plan)[1]) for choices in map(Seeded, every_number()))


def _judge(replayer: Replayer, graph: Graph, plan: Plan) -> list[str]:
    """A plan that could hang or crash a driver is not submitted, and counts neither for the layer nor against it."""
    objects = bool(fast.broken_rules(graph, plan))
    if smt.is_right(graph, plan):
        return ["right"] + ["false alarm"] * objects
    labels = ["wrong"] + ["caught"] * objects
    try:
        outcome = replayer.run(graph, plan, 2 if plan.repeat else 1, thorough=False)
    except NotRunnable:
        return labels
    return labels + ["submitted"] * bool(outcome.executions) + ["heard"] * bool(outcome.messages)


def _share(part: int, whole: int) -> str:
    return f"{part} ({part / (whole or 1):.0%})"

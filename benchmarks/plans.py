"""Plan quality against the targets: python -m benchmarks.plans [SEEDS].

Each figure is the worst over the seeds, for 1,000 tasks and default options. Exits with 1 if one misses its target.
"""

import sys

from benchmarks.workloads import make
from syncproof.compiler import Options, analyse, compile_graph, measure
from syncproof_model.documents import TOPOLOGIES, Graph, from_builtins, resolve_graph

TASKS = 1000
SHAPES = ("frame", "random", "ranges", "mips")

TARGETS = {
    "discrete: makespan over its lower bound": {"frame": 1.25, "random": 1.25, "ranges": 1.10, "mips": 1.10},
    "discrete: waits that reach the driver": {"frame": 110, "random": 257, "ranges": 188, "mips": 110},
    "single: barrier calls beyond the graph's depth": {"frame": 1, "random": 1, "ranges": 1, "mips": 1},
    "single --alias: share of unaliased memory": {"frame": 0.15, "random": 0.07, "ranges": 1, "mips": 0.25},
}


def figures(shape, seed):
    """One value for each row of `TARGETS`."""
    graph = resolve_graph(from_builtins(make(shape, TASKS, seed), Graph))
    discrete = measure(graph, compile_graph(graph, TOPOLOGIES["discrete"]))
    single = measure(graph, compile_graph(graph, TOPOLOGIES["single"]))
    aliased = measure(graph, compile_graph(graph, TOPOLOGIES["single"], Options(alias=True)))
    values = (
        discrete.makespan / discrete.lower_bound,
        discrete.waits,
        single.barrier_calls - depth(graph),
        aliased.memory / aliased.unaliased_memory,
    )
    return dict(zip(TARGETS, values, strict=True))


def depth(graph):
    """The tasks on the longest chain of dependencies. Each step along it needs a barrier call."""
    levels = []
    for earlier in analyse(graph).paths.direct:
        levels.append(1 + max((levels[task] for task in earlier), default=0))
    return max(levels)


def main(seeds=10):
    measured = {shape: [figures(shape, seed) for seed in range(seeds)] for shape in SHAPES}
    print(f"| worst of seeds 0 to {seeds - 1} (target) | {' | '.join(SHAPES)} |")
    print("| --- " * (len(SHAPES) + 1) + "|")
    missed = False
    for name, targets in TARGETS.items():
        worst = {shape: max(row[name] for row in measured[shape]) for shape in SHAPES}
        print(f"| {name} | {' | '.join(f'{worst[shape]:.3g} ({targets[shape]})' for shape in SHAPES)} |")
        missed |= any(worst[shape] > targets[shape] for shape in SHAPES)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

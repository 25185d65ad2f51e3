"""CPU time of the z3 engine on the reference compiler's plans, and as a multiple of the fast engine's.

python -m benchmarks.z3_engine 100 1000
"""

import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from benchmarks.workloads import make
from syncproof.compiler import Options, compile_graph
from syncproof_model import fast, smt
from syncproof_model.documents import TOPOLOGIES, Graph, Plan, Verdict, from_builtins

SHAPES = ("frame", "random", "ranges", "mips")
SETTINGS = {
    "single": ("single", Options()),
    "discrete": ("discrete", Options()),
    "discrete, aliased": ("discrete", Options(alias=True)),
    "discrete, 2 in flight": ("discrete", Options(in_flight=2)),
}


def seconds(check: Callable[[Graph, Plan], Verdict], graph: Graph, plan: Plan) -> float:
    """With z3's own process, which is counted once it has ended. It ends with the thread that it serves."""

    def used() -> float:
        return time.process_time() + os.times().children_user + os.times().children_system

    start = used()
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(check, graph, plan).result().ok
    return used() - start


def main() -> None:
    print(f"| tasks | plan | {' | '.join(SHAPES)} |")
    for tasks in map(int, sys.argv[1:] or ["100", "1000"]):
        for name, (topology, options) in SETTINGS.items():
            row = []
            for shape in SHAPES:
                graph = from_builtins(make(shape, tasks, 0), Graph)
                plan = compile_graph(graph, TOPOLOGIES[topology], options)
                taken = seconds(lambda graph, plan: smt.check(graph, plan, timeout=3600), graph, plan)
                row.append(f"{taken:.2g} s ({taken / seconds(fast.check, graph, plan):.0f}x)")
            print(f"| {tasks} | {name} | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()

"""Prints each measurement as a table. Exits with 1 if a fault is missed or an objection is unexplained."""

import argparse
import sys
import time

from syncproof_fuzz.features import EVERYTHING
from syncproof_fuzz.generate import seeded_problem
from syncproof_fuzz.implementation import Reference
from syncproof_model.fast import check

from .faults import measure_faults
from .layer import measure_layer
from .mutants import measure_mutants


def measure_speed(count: int) -> bool:
    reference, tasks, wrong = Reference(), 0, 0
    start = time.process_time()
    for seed in range(count):
        made = seeded_problem(seed, EVERYTHING)
        wrong += not check(made.graph, reference.compile(made.graph, made.topology, made.options)).ok
        tasks += len(made.graph.tasks)
    rate = count / (time.process_time() - start)
    print(f"{rate:.0f} graphs a second of CPU time generated, compiled and checked; {tasks / count:.1f} tasks each")
    print(f"{wrong} of {count:,} plans were wrong")
    return not wrong


PARTS = {
    "speed": (measure_speed, 3000),
    "faults": (measure_faults, 10),
    "mutants": (measure_mutants, 2000),
    "layer": (measure_layer, 10_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.power", description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--count", type=int, help="graphs, seeds, mutants or plans, in place of the default")
    arguments = parser.parse_args()
    passed = True
    for name in [arguments.only] if arguments.only else PARTS:
        measure, count = PARTS[name]
        print(f"\n## {name}\n", flush=True)
        passed &= measure(arguments.count or count)
    sys.exit(not passed)


if __name__ == "__main__":
    main()

"""Prints each measurement as a table. Exits with 1 if a fault is missed or an objection is unexplained."""

import argparse
import sys
import time

from syncproof_fuzz.features import CONTRACT, EVERYTHING
from syncproof_fuzz.generate import seeded_problem
from syncproof_fuzz.implementation import Reference
from syncproof_model.fast import check

from .faults import measure_faults
from .layer import measure_layer
from .mutants import measure_mutants


def measure_speed(count: int) -> bool:
    print("| generated, compiled and checked | graphs a second of CPU time | tasks each | wrong plans |")
    print("| --- | --- | --- | --- |")
    all_right = True
    for name, features in {"the default features": CONTRACT, "with repeating frames and all else": EVERYTHING}.items():
        tasks = wrong = 0
        start = time.process_time()
        for seed in range(count):
            made = seeded_problem(seed, features)
            wrong += not check(made.graph, Reference().compile(made.graph, made.topology, made.options)).ok
            tasks += len(made.graph.tasks)
        print(f"| {name} | {count / (time.process_time() - start):.0f} | {tasks / count:.1f} | {wrong} |", flush=True)
        all_right &= not wrong
    return all_right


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

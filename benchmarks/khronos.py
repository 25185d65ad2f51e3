"""Scores both engines on recordings of Khronos' synchronization tests.

python -m benchmarks.khronos FOLDER

The folder holds NAME.jsonl for each entry of its labels.json, whose `expect` is `hazard`, `clean` or `either`. A hazard
is a race or a misuse of an event. Other rules are not scored, since many of those tests never transition their images.
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

from syncproof_model.documents import InvalidInput, Unavailable
from syncproof_model.recordings import check_recording

ENGINES = ("fast", "z3")


def is_hazard(rule):
    return rule.startswith(("hazard.", "alias.", "event.")) or rule == "ownership.unordered"


def objection(path, label, engine):
    """Why the engine does not give the label; empty if it does."""
    try:
        hazards = [found for found in check_recording(path, engine=engine).violations if is_hazard(found.rule)]
    except (InvalidInput, Unavailable) as error:
        return f"no verdict: {error}"
    if label["expect"] == "clean" and hazards:
        return f"{hazards[0].rule}: {hazards[0].message}"
    return "no hazard is found" if label["expect"] == "hazard" and not hazards else ""


def kind_of(label):
    return "hazard that the layer misses" if label["expect"] == "hazard" and "call" not in label else label["expect"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    labels = json.loads((folder / "labels.json").read_text(encoding="utf-8"))
    totals, met = Counter(map(kind_of, labels.values())), Counter()
    for name, label in labels.items():
        for engine in ENGINES:
            if why := objection(folder / f"{name}.jsonl", label, engine):
                print(f"{name} ({label['expect']}), {engine}: {why}")
            met[kind_of(label), engine] += not why
    print("\n| Label | Files | Fast engine | z3 |\n| --- | --- | --- | --- |")
    for kind, total in sorted(totals.items()):
        print(f"| {kind} | {total} | {met[kind, 'fast']} | {met[kind, 'z3']} |")
    sys.exit(met.total() != len(ENGINES) * len(labels))


if __name__ == "__main__":
    main()

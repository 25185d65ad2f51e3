"""Prints each measurement as a table. Exits with 1 if a right plan gives wrong data or upsets the layer."""

import argparse
import os
import sys

from syncproof_model.documents import InvalidInput, Unavailable

from .campaign import measure_campaign
from .crossing import measure_crossing
from .frame_time import measure_frame_time
from .overlap import measure_overlap
from .races import measure_races
from .settings import Settings

PARTS = {
    "campaign": measure_campaign,
    "races": measure_races,
    "crossing": measure_crossing,
    "frame-time": measure_frame_time,
    "overlap": measure_overlap,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", default="gpu", help="a GPU of `syncproof devices`, or lavapipe; default: gpu")
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--smoke", action="store_true", help="so little work that the figures mean nothing")
    parser.add_argument("--jobs", type=int, default=min(8, os.cpu_count() or 1), help="processes for the campaign")
    arguments = parser.parse_args()
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    settings = Settings(arguments.device, arguments.smoke, arguments.jobs)
    passed = True
    try:
        with settings.gpu("single") as gpu:
            print(f"{gpu.device.adapter.name}, {gpu.device.adapter.driver}")
        for name in [arguments.only] if arguments.only else PARTS:
            print(f"\n## {name}\n", flush=True)
            passed &= PARTS[name](settings)
    except (InvalidInput, Unavailable) as error:
        parser.exit(2 if isinstance(error, InvalidInput) else 3, f"{error}\n")
    sys.exit(not passed)


if __name__ == "__main__":
    main()

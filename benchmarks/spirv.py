"""How long the SPIR-V reader takes for each word: `python -m benchmarks.spirv FILE...`."""

import sys
import time
from pathlib import Path

from syncproof_model.spirv import Module
from syncproof_model.spirv.opcodes import STAGES


def read(code):
    module = Module(code)
    return [module.entry_point(name, stage) for stage in {*STAGES.values()} for name in module.entry_points(stage)]


if __name__ == "__main__":
    codes = {Path(name).read_bytes() for name in sys.argv[1:]}
    start = time.process_time()
    entries = [entry for code in codes for entry in read(code)]
    seconds, words = time.process_time() - start, sum(map(len, codes)) // 4
    print(f"{len(codes)} modules, {words} words, {1e6 * seconds / words:.2f} µs a word")
    print(f"{sum(bool(entry.unknown) for entry in entries)} of {len(entries)} entry points have unknown accesses")

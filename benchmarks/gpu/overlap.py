"""How much of a frame the queues spend working together, by timestamps around each packet.

This assumes one clock for all queues, which Vulkan promises only with calibrated timestamps.
"""

import itertools
from collections import Counter

from syncproof.runtime.telemetry import FrameTiming

from .frame import LOADS, SLOTS, SMOKE_LOAD, Scene
from .frame_time import frame_time
from .settings import COMPARED, Settings, print_header, print_row

_FRAMES = 40


def measure_overlap(settings: Settings) -> bool:
    loads, frames = ({"smoke": SMOKE_LOAD}, SLOTS) if settings.smoke else (LOADS, _FRAMES)
    print_header("Frame", "Topology", "Graphics", "Compute", "Transfer", "No queue", "One", "Two", "Three")
    for name, load in loads.items():
        for topology in COMPARED:
            with settings.gpu(topology) as gpu, Scene(gpu, load).graph(timestamps=True) as graph:
                frame_time(graph, frames)
                print_row(name, topology, *_timestamps_in_words(graph.timings().frames[frames // 4 :]))
    return True


def _timestamps_in_words(frames: tuple[FrameTiming, ...]) -> list[str]:
    """Milliseconds a frame: those of each queue's packets, then those in which 0, 1, 2 and 3 queues had one running."""
    spans = [(packet.queue, packet.gpu) for frame in frames for packet in frame.packets if packet.gpu]
    busy = [sum(span.length for queue, span in spans if queue == wanted) for wanted in ("gfx0", "comp0", "copy0")]
    together = time_by_depth([(span.start, span.end) for _, span in spans])
    return [f"{total / len(frames) / 1e6:.2f}" for total in (*busy, *(together[depth] for depth in range(4)))]


def time_by_depth(spans: list[tuple[int, int]]) -> Counter[int]:
    """For how long exactly n of the spans were open, between the first start and the last end."""
    edges = sorted(edge for start, end in spans for edge in ((start, 1), (end, -1)))
    lengths: Counter[int] = Counter()
    depth = 0
    for (now, change), (then, _) in itertools.pairwise(edges):
        depth += change
        lengths[depth] += then - now
    return lengths

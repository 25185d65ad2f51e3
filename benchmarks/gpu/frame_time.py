"""The time of a frame on one queue and on three, and how much of it the three spend working together."""

import contextlib
import itertools
import statistics
import time
from collections import Counter

import syncproof as sp
from syncproof.runtime.telemetry import FrameTiming

from .frame import LOADS, SLOTS, SMOKE_LOAD, Load, Scene, are_equal
from .settings import COMPARED, Settings, print_header, print_row

_ROUNDS, _FRAMES = 7, 40


def measure_frame_time(settings: Settings) -> bool:
    loads = {"smoke": SMOKE_LOAD} if settings.smoke else LOADS
    rounds, frames = (1, SLOTS) if settings.smoke else (_ROUNDS, _FRAMES)
    print_header("Frame", "`single`, ms", "`discrete`, ms", "Speed-up", "Same data")
    agreed = [_compare(settings, name, load, rounds, frames) for name, load in loads.items()]
    print()
    print_header("Frame", "Topology", "Graphics", "Compute", "Transfer", "No queue", "One", "Two", "Three")
    for name, load in loads.items():
        for topology in COMPARED:
            with settings.gpu(topology) as gpu, Scene(gpu, load).graph(timestamps=True) as graph:
                _frame_time(graph, frames)
                print_row(name, topology, *_timestamps_in_words(graph.timings().frames[frames // 4 :]))
    return all(agreed)


def _compare(settings: Settings, name: str, load: Load, rounds: int, frames: int) -> bool:
    """The topologies take turns, so that a drifting clock speed favours neither."""
    with settings.gpu("discrete", checked=True) as gpu:
        scene = Scene(gpu, load)
        expected = scene.result_of(scene.graph())
    with contextlib.ExitStack() as stack:
        scenes = [Scene(stack.enter_context(settings.gpu(topology)), load) for topology in COMPARED]
        graphs = [scene.graph().complete() for scene in scenes]
        times = [[_frame_time(graph, frames) for graph in graphs] for _ in range(rounds)]
        same = all(are_equal(scene.result_of(graph), expected) for scene, graph in zip(scenes, graphs, strict=True))
    medians = (f"{1000 * statistics.median(column):.2f}" for column in zip(*times, strict=True))
    ratios = [single / discrete for single, discrete in times]
    speed_up = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    print_row(name, *medians, speed_up, "yes" if same else "NO")
    return same


def _frame_time(graph: sp.TaskGraph, frames: int) -> float:
    """In seconds on the host's clock, from the first submission until the device is idle."""
    start = time.perf_counter()
    for _ in range(frames):
        graph.execute()
    graph.context.wait_idle()
    return (time.perf_counter() - start) / frames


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

"""What it costs a frame when work crosses from one queue to another, next to what a small task costs."""

import statistics

import syncproof as sp

from .frame_time import frame_time
from .settings import Settings, print_header, print_row

_TASKS, _ROUNDS, _FRAMES = 32, 15, 40
_INCREMENT = "layout(local_size_x = 1) in;\nvoid main() { push.counter.at[0] += 1; }"


class Increment(sp.Head):
    counter = sp.Pointer(sp.READ_WRITE, "uint")


def measure_crossing(settings: Settings) -> bool:
    """A chain of tiny dispatches runs on one queue, and then alternates between two. Each link is then a crossing."""
    rounds, frames = (1, 2) if settings.smoke else (_ROUNDS, _FRAMES)
    print_header("Chain of tiny dispatches", "A task, µs", "A crossing, µs (range)")
    counted_right = True
    with settings.gpu("discrete") as gpu:
        for label, reusable in {"recorded in every frame": False, "recorded once": True}.items():
            counters = [gpu.buffer(f"counter {n}", 1, "uint", data=[0]) for n in range(2)]
            chains = [
                _chain(gpu, counter, queues, reusable)
                for counter, queues in zip(counters, (["graphics"], ["graphics", "compute"]), strict=True)
            ]
            times = [[1e6 * frame_time(chain, frames) / _TASKS for chain in chains] for _ in range(rounds)]
            added = [two - one for one, two in times]
            crossing = f"{statistics.median(added):.0f} ({min(added):.0f} to {max(added):.0f})"
            print_row(label, f"{statistics.median(one for one, _ in times):.1f}", crossing)
            counted_right &= all(gpu.read(counter)[0] == _TASKS * rounds * frames for counter in counters)
    return counted_right


def _chain(gpu: sp.Gpu, counter: sp.Buffer, queues: list[str], reusable: bool) -> sp.TaskGraph:
    pipeline, graph = gpu.compute_pipeline(_INCREMENT, Increment), gpu.graph("chain", labels=False)
    view = graph.external(counter)
    for number in range(_TASKS):
        task = graph.compute(f"add {number}", Increment(counter=view)).on_queue(queues[number % len(queues)])
        (task.reusable() if reusable else task).executes(lambda task: task.recorder.bind(pipeline).dispatch(1))
    return graph.complete()

"""How fast `compile` and `check` are, as ratios taken in one run: python -m benchmarks.speed [SIZE...]

All times are CPU time, the least of several runs. Plans are for `discrete`; the shape `queues` gets 24 queues.

The first table has every shape at every size, through the API and as whole processes. `compile` is also given in units
of `json.loads` of the graph file, with the collector off. "growth" is the cost over that of the size before.

The second table holds `check` against replaying the same plan of 1,000 tasks on lavapipe under the validation layer.
A replay here is only recording, submitting and waiting: making resources and pipelines is not counted. A minimal replay
as a process is that, plus a process that does nothing but open the device under the layer.
"""

import compileall
import gc
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import syncproof
import syncproof_conformance
import syncproof_model
from benchmarks.workloads import SHAPES, make
from syncproof.compiler import compile_graph
from syncproof.runtime import Scheduler
from syncproof_conformance.replay import Replayer, replayer
from syncproof_conformance.testdevice import TestDevice
from syncproof_model.documents import TOPOLOGIES, Graph, Queue, Topology, decode, encode
from syncproof_model.fast import check

SIZES = (10, 100, 1000, 10_000, 100_000)
MANY_QUEUES = Topology(
    tuple(Queue(f"q{n}", n // 8, ("graphics", "compute") if n < 8 else ("compute",)) for n in range(24))
)
COMMAND = [str(Path(sys.executable).with_name("syncproof"))]
OPEN_A_DEVICE = [sys.executable, "-c", "from syncproof.vulkan.device import Device; Device(choice='lavapipe').close()"]


def main(sizes):
    for package in (syncproof_model, syncproof, syncproof_conformance):
        compileall.compile_dir(Path(package.__file__).parent, quiet=1)  # as an installation would
    with tempfile.TemporaryDirectory() as folder:
        print(f"{'':16}{'compile, API':>28}{'check, API':>18}{'compile, CLI':>18}{'check, CLI':>18}")
        print("shape      tasks        ms  x loads   growth        ms  growth" + "        ms      MB" * 2)
        for shape in SHAPES:
            before = None
            for size in sizes:
                before = scaling_row(Path(folder), shape, size, before)
        print("\nshape     topology  check ms  replay / check  layer / check  as processes")
        for shape in ("frame", "random", "ranges", "mips"):
            for topology in ("single", "discrete"):
                replay_row(Path(folder), shape, topology)


def scaling_row(folder, shape, size, before):
    topology = MANY_QUEUES if shape == "queues" else TOPOLOGIES["discrete"]
    text, graph, plan = write_files(folder, shape, size, topology)
    runs = max(1, min(7, 30_000 // size))
    gc.disable()
    loads = least(runs, cpu_time, json.loads, text)
    gc.enable()
    times = least(runs, cpu_time, compile_graph, graph, topology), least(runs, cpu_time, check, graph, plan)
    growth = [f"{now / then:.1f}" for now, then in zip(times, before, strict=True)] if before else ["", ""]
    compiling = [*COMMAND, "compile", folder / "graph", "--topology", folder / "topology", "-o", folder / "again"]
    processes = [least(min(runs, 3), process, command) for command in (compiling, checking(folder))]
    print(
        f"{shape:8}{size:8}{times[0] * 1e3:10.1f}{times[0] / loads:9.1f}{growth[0]:>9}"
        + f"{times[1] * 1e3:10.1f}{growth[1]:>8}"
        + "".join(f"{seconds * 1e3:10.0f}{megabytes:8.0f}" for seconds, megabytes in processes),
        flush=True,
    )
    return times


def replay_row(folder, shape, topology):
    _, graph, plan = write_files(folder, shape, 1000, TOPOLOGIES[topology])
    ours = least(7, cpu_time, check, graph, plan)
    with_layer, without = (replay_time(graph, plan, validate) for validate in (True, False))
    as_processes = (least(3, process, OPEN_A_DEVICE)[0] + with_layer) / least(5, process, checking(folder))[0]
    ratios = f"{with_layer / ours:16.1f}{(with_layer - without) / ours:15.1f}{as_processes:14.1f}"
    print(f"{shape:8}{topology:>10}{ours * 1e3:10.1f}{ratios}", flush=True)


def replay_time(graph, plan, validate):
    """The CPU time of all threads between the start of `Scheduler.execute` and the end of the wait after it."""
    starts, times = [], []
    execute, wait_idle = Scheduler.execute, Scheduler.wait_idle

    def timed_execute(*arguments, **options):
        starts.append(time.process_time())
        return execute(*arguments, **options)

    def timed_wait(*arguments, **options):
        wait_idle(*arguments, **options)
        if starts:
            times.append(time.process_time() - starts.pop())

    with (
        mock.patch.object(replayer, "TestDevice", type("Device", (TestDevice,), {"__init__": opening(validate)})),
        mock.patch.multiple(Scheduler, execute=timed_execute, wait_idle=timed_wait),
        Replayer() as runner,
    ):
        for _ in range(3):
            assert runner.run(graph, plan, thorough=False).ok
    return min(times)


def opening(validate):
    return lambda self, topology, **options: TestDevice.__init__(self, topology, validate=validate, **options)


def write_files(folder, shape, size, topology):
    text = json.dumps(make(shape, size, seed=11))
    graph = decode(text.encode(), Graph)
    plan = compile_graph(graph, topology)
    for name, data in {"graph": text.encode(), "plan": encode(plan), "topology": encode(topology)}.items():
        (folder / name).write_bytes(data)
    return text, graph, plan


def checking(folder):
    return [*COMMAND, "check", folder / "graph", folder / "plan"]


def least(runs, measure, *arguments):
    return min(measure(*arguments) for _ in range(runs))


def cpu_time(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def process(command):
    """CPU seconds and peak megabytes. A fresh parent starts it, since a child inherits its parent's peak."""
    starter = (
        "import os, subprocess, sys\n"
        "_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)\n"
        "print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024); sys.exit(status > 0)"
    )
    output = subprocess.run([sys.executable, "-c", starter, *command], check=True, capture_output=True).stdout
    return tuple(map(float, output.split()))


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or SIZES)

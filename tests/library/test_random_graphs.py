"""Random graphs of clears, copies, shaders and host tasks give what NumPy gives for the same steps in order.

The axes are lifetimes, ranges, queues, options, and what happens between frames: swaps, clears and outside writes.
"""

import random

import numpy as np
import pytest

import syncproof as sp
from tests.library.support import ADD, TOPOLOGIES, Add, compute

LENGTH = 8


class Twin:
    """A graph, and its steps as functions on arrays."""

    def __init__(self, gpu, choose):
        self.gpu, self.choose, self.steps, self.pipeline = gpu, choose, [], compute(gpu, ADD, Add)
        options = {"alias": choose.random() < 0.5, "reorder": choose.random() < 0.8}
        self.graph = gpu.graph(frames_in_flight=choose.randint(1, 3), **options)
        self.pair = [gpu.buffer(name, LENGTH, "uint", host=True) for name in ("left", "right")]
        self.externals = [sp.External(buffer) for buffer in self.pair]
        self.views = [self.graph.external(external) for external in self.externals]
        for number, lifetime in enumerate(["persistent", "double_buffered", "transient", "transient", "transient"]):
            self.views.append(self.graph.buffer(f"buffer {number}", LENGTH, "uint", lifetime=lifetime))
        self.views.append(self.views[3].previous)
        self.arrays = [np.zeros(LENGTH, np.uint32) for _ in self.views]
        self.written = {0, 1, 2, 3, 7}

    def declare_step(self, name):
        choose, graph = self.choose, self.graph
        source = choose.choice(sorted(self.written))
        target = choose.choice([number for number in range(7) if number != source])
        count, amount = choose.randint(1, LENGTH) if target in self.written else LENGTH, choose.randint(1, 99)
        here, there = (slice(start, start + count) for start in choose.choices(range(LENGTH - count + 1), k=2))
        read, write = self.views[source][here], self.views[target][there]
        kind = choose.choice(["clear", "upload", "copy", "copy", "shader", "shader", "shader", "host"])
        queue = choose.choice([None, "graphics", "compute"] + ["transfer"] * (kind != "shader"))
        if kind == "clear":
            graph.clear(write, amount).on_queue(queue)
        elif kind == "upload":
            graph.upload(write, [amount] * count, queue=queue)
        elif kind == "copy":
            graph.copy(read, write).on_queue(queue)
        elif kind == "shader":
            task = graph.compute(name, Add(source=read, target=write)).on_queue(queue)
            task.executes(lambda task: task.recorder.bind(self.pipeline, amount=amount).dispatch(count))
        else:
            graph.host(name).reads(read).writes(write).executes(lambda t: np.add(t.array(read), amount, t.array(write)))
        self.written.add(target)

        def step(arrays):
            arrays[target][there] = arrays[source][here] * (kind not in ("clear", "upload")) + amount * (kind != "copy")

        self.steps.append(step)

    def run_frame(self):
        self.graph.execute()
        self.arrays[3], self.arrays[7] = self.arrays[7], self.arrays[3]
        for step in self.steps:
            step(self.arrays)

    def interfere(self):
        arrays, action = self.arrays, self.choose.choice(["swap", "clear", "write", "nothing", "nothing"])
        if action == "swap":
            self.pair.reverse()
            arrays[0], arrays[1] = arrays[1], arrays[0]
            for external, buffer in zip(self.externals, self.pair, strict=True):
                external.set(buffer)
        elif action == "clear":
            self.graph.request_clear(self.views[2][2:5])
            arrays[2][2:5] = 0
        elif action == "write":
            arrays[0][:] = range(LENGTH)
            self.gpu.write(self.pair[0], arrays[0])


@pytest.mark.parametrize("seed", range(24))
def test_a_random_graph_agrees_with_its_steps_in_order(gpu_for, seed):
    twin = Twin(gpu_for(TOPOLOGIES[min(seed % 4, 2)]), random.Random(seed))
    for number in range(14):
        twin.declare_step(f"step {number}")
    for _ in range(6):
        twin.run_frame()
        twin.interfere()
    for number in (0, 1, 2, 3, 7):
        assert twin.graph.read(twin.views[number]).tolist() == twin.arrays[number].tolist()

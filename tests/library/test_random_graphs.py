"""Random graphs of clears, copies, shaders and host tasks give what NumPy gives for the same steps in order.

The axes are lifetimes, ranges, queues, options, and what happens between frames: swaps, clears, outside writes,
switches and failures.
"""

import contextlib
import random

import numpy as np
import pytest
from msgspec.structs import replace

import syncproof as sp
from syncproof_model.fast import check
from tests.library.support import ADD, TOPOLOGIES, Add, compute, reject

LENGTH = 8


class Twin:
    """A graph, and its steps as functions on arrays."""

    def __init__(self, gpu, choose, fails):
        self.fails = fails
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
        self.written, self.switches = {0, 1, 2, 3, 7}, []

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
            graph.clear(write, amount, name=name).on_queue(queue)
        elif kind == "upload":
            graph.upload(write, [amount] * count, queue=queue, name=name)
        elif kind == "copy":
            graph.copy(read, write, name=name).on_queue(queue)
        elif kind == "shader":
            task = graph.compute(name, Add(source=read, target=write)).on_queue(queue)
            task.executes(lambda task: task.recorder.bind(self.pipeline, amount=amount).dispatch(count))
        else:
            graph.host(name).reads(read).writes(write).executes(lambda t: np.add(t.array(read), amount, t.array(write)))
        if target in self.written and choose.random() < 0.4:
            self.switches.append(graph.tasks[name].when(name).name)
        if kind in ("clear", "copy", "shader") and choose.random() < 0.5:
            graph.tasks[name].reusable()
        self.written.add(target)

        def step(arrays):
            arrays[target][there] = arrays[source][here] * (kind not in ("clear", "upload")) + amount * (kind != "copy")

        self.steps.append((name, step))

    def run_frame(self, monkeypatch):
        switches, number = {name: self.choose.random() < 0.5 for name in self.switches}, None
        while number is None:
            with monkeypatch.context() as patch, contextlib.suppress(sp.Rejected):
                if self.fails and self.choose.random() < 0.6:
                    reject(patch, self.gpu, {self.choose.randrange(6)})
                number = self.graph.execute(**switches).number
        self.arrays[3], self.arrays[7] = self.arrays[7], self.arrays[3]
        for name, step in self.steps:
            if switches.get(name, True):
                step(self.arrays)
        return number, {name for name, on in switches.items() if not on}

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


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("seed", range(24))
def test_a_random_graph_agrees_with_its_steps_in_order(gpu_for, monkeypatch, seed, fails):
    twin = Twin(gpu_for(TOPOLOGIES[min(seed % 4, 2)]), random.Random(seed), fails)
    for number in range(14):
        twin.declare_step(f"step {number}")
    document, plan = twin.graph.document(), twin.graph.plan
    for frame in range(6):
        number, off = twin.run_frame(monkeypatch)
        assert number == frame
        without = tuple(replace(task, uses=()) if task.id in off else task for task in document.tasks)
        hosts = {task.id for task in document.tasks if task.uses[0].stage == "HOST"}
        assert off & hosts or check(replace(document, tasks=without), plan).ok
        twin.interfere()
    for number in (0, 1, 2, 3, 7):
        assert twin.graph.read(twin.views[number]).tolist() == twin.arrays[number].tolist()

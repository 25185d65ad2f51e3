"""The library beside wgpu-py, in one run on lavapipe: `pip install wgpu`, then `python -m benchmarks.library`.

A frame is a chain of dependent dispatches of one workgroup. Each time is the least of several runs, in CPU time: of the
whole process, which includes lavapipe's threads, and of the calling thread alone. Builds and frames of the two take
turns, so that both meet the same load. Every result is checked.
Pin it to one core with `taskset -c 0`, or lavapipe's threads waking each other swamp the time of the process.
"""

import gc
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np

import syncproof as sp
from syncproof.vulkan.toolchain import toolchain

TASKS = 1000
SIZES = {"1 KB": 1 << 10, "64 KB": 1 << 16, "4 MB": 1 << 22, "256 MB": 1 << 28}


class Step(sp.Head):
    source = sp.Pointer(sp.READ, "uint")
    target = sp.Pointer(sp.OVERWRITE, "uint")


class Add(Step):
    amount = sp.Constant("uint")


HEADLESS = """layout(buffer_reference) buffer P { uint at[]; };
layout(push_constant) uniform Push { P source; P target; uint amount; };
void main() { target.at[0] = source.at[0] + amount; }"""
GLSL = "void main() { push.target.at[0] = push.source.at[0] + 1; }"
WGSL = """@group(0) @binding(0) var<storage, read> before: array<u32>;
@group(0) @binding(1) var<storage, read_write> after: array<u32>;
@compute @workgroup_size(1) fn main() { after[0] = before[0] + 1u; }"""


class Ours:
    def __init__(self):
        self.gpu = sp.Gpu("lavapipe")
        self.pipelines = {
            "head": self.gpu.compute_pipeline(GLSL, Step),
            "constant": self.gpu.compute_pipeline(GLSL.replace("1;", "push.amount;"), Add),
            "no head": self.gpu.compute_pipeline(HEADLESS),
        }
        self.graph = self.gpu.graph()

    def tidy(self):
        self.graph.close()
        self.graph = self.gpu.graph()
        self.gpu.wait_idle()
        gc.collect()

    def buffer(self, size):
        return self.gpu.buffer("data", size // 4, "uint")

    def write(self, buffer, data):
        self.gpu.write(buffer, data)

    def read(self, buffer):
        return self.gpu.read(buffer)

    def free(self, buffer):
        self.gpu.release(buffer)

    def build(self, form="head", reusable=False):
        graph = self.graph = self.gpu.graph()
        views = [graph.buffer(f"b{n}", 1, "uint") for n in range(TASKS + 1)]
        graph.clear(views[0])
        for n in range(TASKS):
            task = self.step(f"step {n}", form, views[n], views[n + 1])
            if reusable:
                task.reusable()
        result = graph.read_back(views[-1])
        graph.complete()
        return lambda: graph.execute().wait(), lambda: result.get()[0]

    def step(self, name, form, source, target):
        graph, pipeline = self.graph, self.pipelines[form]
        if form == "no head":
            task = graph.compute(name).reads(source).writes(target, discard=True)
            return task(lambda it: it.recorder.bind(pipeline, it.address(source), it.address(target), 1).dispatch(1))
        task = graph.compute(name, pipeline.head(source=source, target=target))
        if form == "constant":
            return task(lambda it: it.recorder.bind(pipeline, amount=1).dispatch(1))
        return task(lambda it: it.recorder.bind(pipeline).dispatch(1))


class Theirs:
    def __init__(self):
        with tempfile.TemporaryDirectory() as folder:
            manifest = Path(folder, "lavapipe.json")
            driver = {"library_path": toolchain().lavapipe, "api_version": "1.3.0"}
            manifest.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": driver}))
            os.environ.update(VK_DRIVER_FILES=str(manifest), WGPU_BACKEND_TYPE="Vulkan")
            import wgpu

            adapter = wgpu.gpu.request_adapter_sync()
            assert "llvmpipe" in adapter.summary and "Vulkan" in adapter.summary, adapter.summary
            self.device, self.version = adapter.request_device_sync(), wgpu.__version__
        self.usage = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST
        module = self.device.create_shader_module(code=WGSL)
        self.pipeline = self.device.create_compute_pipeline(layout="auto", compute={"module": module})

    def buffer(self, size):
        return self.device.create_buffer(size=size, usage=self.usage)

    def write(self, buffer, data):
        self.device.queue.write_buffer(buffer, 0, data)
        self.finish([])

    def read(self, buffer):
        return np.frombuffer(self.device.queue.read_buffer(buffer), np.uint32)

    def free(self, buffer):
        buffer.destroy()

    def finish(self, commands):
        self.device.queue.submit(commands)
        self.device._poll_wait()

    def build(self):
        device, pipeline, layout = self.device, self.pipeline, self.pipeline.get_bind_group_layout(0)
        buffers = [self.buffer(4) for _ in range(TASKS + 1)]
        entries = [[{"binding": b, "resource": {"buffer": buffers[n + b]}} for b in (0, 1)] for n in range(TASKS)]
        groups = [device.create_bind_group(layout=layout, entries=pair) for pair in entries]

        def frame():
            encoder = device.create_command_encoder()
            commands = encoder.begin_compute_pass()
            commands.set_pipeline(pipeline)
            for group in groups:
                commands.set_bind_group(0, group)
                commands.dispatch_workgroups(1)
            commands.end()
            self.finish([encoder.finish()])

        return frame, lambda: self.read(buffers[-1])[0]


def measure(action, runs, between=lambda: None):
    """Milliseconds of the process, and of this thread."""
    times = []
    for _ in range(runs):
        between()
        start = time.process_time(), time.thread_time()
        action()
        times.append((time.process_time() - start[0], time.thread_time() - start[1]))
    return 1000 * np.min(times, axis=0)


def transfers(library, size):
    buffer, data, runs = library.buffer(size), np.arange(size // 4, dtype=np.uint32), 5 if size > 1 << 22 else 100
    times = measure(lambda: library.write(buffer, data), runs), measure(lambda: library.read(buffer), runs)
    assert (library.read(buffer) == data).all()
    library.free(buffer)
    return times


def in_turns(actions, runs, between=lambda: None):
    """Three runs of each in a row, so that the last finds its own data in the caches."""
    return np.min([[measure(action, 3, between) for action in actions] for _ in range(runs // 3)], axis=0)


def frames(*built):
    times = in_turns([frame for frame, _ in built], 90)
    assert all(result() == TASKS for _, result in built)
    return times


def report(what, ours, theirs):
    cells = (f"{a:.3g} | {b:.3g} | {a / b:.2f}" for a, b in zip(ours, theirs, strict=True))
    print(f"| {what} | {' | '.join(cells)} |", flush=True)


def main():
    ours, theirs = Ours(), Theirs()
    print(f"| ms | Process: ours | wgpu-py {theirs.version} | Ratio | Caller: ours | wgpu-py | Ratio |")
    for name, size in SIZES.items():
        for verb, *times in zip(("write", "read"), transfers(ours, size), transfers(theirs, size), strict=True):
            report(f"{verb} {name}", *times)
    report(f"build {TASKS} tasks", *in_turns([ours.build, theirs.build], 15, ours.tidy))
    their_frame = theirs.build()
    report("a frame of them", *frames(ours.build(), their_frame))
    report("the same, with a constant each", *frames(ours.build("constant"), their_frame))
    report("the same, without heads", *frames(ours.build("no head"), their_frame))
    report("the same, reusable", *frames(ours.build(reusable=True), their_frame))
    ours.gpu.close()


if __name__ == "__main__":
    main()

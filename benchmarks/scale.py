"""How `check` and `compile` scale on the shapes that engines have, and on long recordings: python -m benchmarks.scale

Times are CPU time. A unit is `json.loads` of the same input, with the collector off.
"""

import gc
import itertools
import json
import random
import tempfile
from pathlib import Path

from benchmarks.recorder.__main__ import draws
from benchmarks.speed import COMMAND, cpu_time, least, process, write_files
from syncproof_fuzz.streams import Stream
from syncproof_model.calls import open_recording
from syncproof_model.documents import TOPOLOGIES, Graph, Plan, encode, read
from syncproof_model.fast import check
from syncproof_tools.recorder.launch import record

TEXTURE = {"kind": "image", "format": "R8G8B8A8_UNORM", "extent": [2048, 2048, 1], "mips": 12}
LOADED = {"lifetime": "imported", "initial": {"layout": "SHADER_READ_ONLY_OPTIMAL"}}
UPLOAD, SAMPLE = ("COPY", "TRANSFER_WRITE"), ("FRAGMENT_SHADER", "SHADER_SAMPLED_READ")


def use(resource, stage, access, **region):
    return {"resource": resource, "stage": stage, "access": [access], **region}


def bindless(size):
    """Every pass reads a table of textures, of which one in a hundred is streamed in first."""
    textures = [{"id": f"t{n}", **TEXTURE, **LOADED} for n in range(size)]
    targets = [{"id": f"r{n}", **TEXTURE, "mips": 1} for n in range(size // 10)]
    tasks = [{"uses": [use(each["id"], *UPLOAD)]} for each in textures[::100]]
    drawn = "COLOR_ATTACHMENT_OUTPUT", "COLOR_ATTACHMENT_WRITE"
    tasks += [{"uses": [use(each["id"], *drawn)], "sets": ["table"]} for each in targets]
    table = {"id": "table", "uses": [use(each["id"], *SAMPLE) for each in textures]}
    return {"resources": textures + targets, "sets": [table]}, tasks


def arena(size):
    """One buffer is written in slices, and read whole after every ten."""
    tasks = []
    for number, page in enumerate(random.Random(5).sample(range(1 << 18), size)):
        tasks.append({"uses": [use("arena", *UPLOAD, bytes=[page * 4096, 256])]})
        tasks += [{"uses": [use("arena", "VERTEX_SHADER", "SHADER_STORAGE_READ")]}] * (number % 10 == 0)
    return {"resources": [{"id": "arena", "kind": "buffer", "size": 1 << 30, "lifetime": "persistent"}]}, tasks


def stream(size):
    """An array is uploaded by layers, and sampled whole after every eight."""
    tasks = []
    for layer in range(size):
        tasks.append({"uses": [use("a", *UPLOAD, layers=[layer, 1])]})
        tasks += [{"uses": [use("a", *SAMPLE)]}] * (layer % 8 == 7)
    return {"resources": [{"id": "a", **TEXTURE, **LOADED, "layers": size}]}, tasks


def array(size):
    """Each layer of an array gets its mips by blits."""
    tasks = []
    for layer in range(size):
        parts = [{"mips": [mip, 1], "layers": [layer, 1]} for mip in range(12)]
        tasks.append({"uses": [use("a", *UPLOAD, **parts[0])]})
        for larger, smaller in itertools.pairwise(parts):
            tasks.append(
                {"uses": [use("a", "BLIT", "TRANSFER_READ", **larger), use("a", "BLIT", "TRANSFER_WRITE", **smaller)]}
            )
    return {"resources": [{"id": "a", **TEXTURE, "layers": size}]}, [*tasks, {"uses": [use("a", *SAMPLE)]}]


def shape_times(folder, shape, size):
    fields, tasks = shape(size)
    tasks = [{"id": f"task{n}", **task} for n, task in enumerate(tasks)]
    (folder / "graph").write_text(json.dumps({"format": "syncproof.graph/1", **fields, "tasks": tasks}))
    bare = json.loads(encode(Plan(TOPOLOGIES["discrete"].queues, ())))
    bare["packets"] = [{"queue": "gfx0", "commands": [{"task": task["id"]} for task in tasks]}]
    (folder / "bare").write_text(json.dumps(bare))
    checking = [*COMMAND, "check", folder / "graph"]
    return (
        process([*COMMAND, "compile", folder / "graph", "--topology", "discrete", "-o", folder / "plan"])[0],
        process([*checking, folder / "plan"])[0],
        process(["sh", "-c", '"$@"; test $? = 1', "-", *checking, folder / "bare"])[0],
    )


def unit(texts):
    gc.disable()
    seconds = least(3, cpu_time, lambda: [json.loads(text) and None for text in texts])
    gc.enable()
    return seconds


def as_lines(recording, path):
    """In GFXReconstruct's form."""
    with open_recording(recording) as opened, path.open("w") as file:
        print(json.dumps(Stream().lines[0]), file=file)
        for call in next(iter(opened.processes())):
            function = {"name": call.name, "thread": call.thread, "return": call.result, "args": call.args}
            print(json.dumps({"index": call.index, "function": function}, default=list), file=file)


def main(folder):
    print("10,000 tasks, read and checked in process, in units:  single  discrete")
    for shape in ("frame", "random", "ranges", "mips"):
        print(f"{shape:52}", end="")
        for topology in ("single", "discrete"):
            write_files(folder, shape, 10_000, TOPOLOGIES[topology])
            ours = least(3, cpu_time, lambda: check(read(folder / "graph", Graph), read(folder / "plan", Plan)))
            print(f"{ours / unit([(folder / name).read_text() for name in ('graph', 'plan')]):9.1f}", end="")
        print()

    print("\nseconds as processes (and over a tenth of the size):  compile, check, check with no barriers")
    for shape, size in (bindless, 5000), (arena, 20_000), (stream, 2040), (array, 2040):
        small, large = (shape_times(folder, shape, n) for n in (size // 10, size))
        print(f"{shape.__name__:10}{size:7}", *(f"{b:7.1f} ({b / a:4.1f}x)" for a, b in zip(small, large, strict=True)))

    print("\nframes      calls  check of ours, s      MB   of JSON Lines, in units")
    for frames in (20, 200):
        calls = record(draws(folder, frames), folder / "calls", lavapipe=True).calls
        seconds, megabytes = least(2, process, [*COMMAND, "check", folder / "calls"])
        print(f"{frames:6}{calls:11,}{seconds:18.2f}{megabytes:8.0f}", end="")
        if frames == 20:
            as_lines(folder / "calls", folder / "lines")
            seconds = least(2, process, [*COMMAND, "check", folder / "lines"])[0]
            print(f"{seconds / unit((folder / 'lines').read_text().splitlines()):26.1f}", end="")
        print()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))

"""Recordings for lint, explain and view, and their calls with lint's edits made."""

import json
import re
from functools import reduce
from operator import getitem

from syncproof_fuzz.streams import Commands, Stream, Sync
from syncproof_model.documents import encode
from syncproof_model.lint.calls import lint_excerpt, read_excerpt
from tests.recordings.twins import COPIED, COPY_READ, EVERYTHING, FILLED

_BESIDE = {
    "pWaitSemaphores": ("pWaitDstStageMask", "pWaitSemaphoreValues"),
    "pSignalSemaphores": ("pSignalSemaphoreValues",),
}


def saved(lines, path):
    path.write_bytes(b"".join(map(encode, lines)))
    return path


def linted(lines, folder, frames=None):
    return lint_excerpt(read_excerpt(saved(lines, folder / "calls.jsonl"), frames))


def edited(lines, advice):
    lines = json.loads(encode(lines))
    calls = {line["index"]: line for line in lines if "function" in line}
    edits = [
        (edit, [int(key) if key.isdigit() else key for key in re.findall(r"\w+", edit.path)])
        for item in advice
        for edit in item.edits
    ]
    assert len({(edit.call, edit.path) for edit, _ in edits}) == len(edits)
    for edit, path in sorted(
        edits, key=lambda each: (each[0].by is None, -each[1][-1] if each[1] and each[0].by is None else 0)
    ):
        arguments = calls[edit.call]["function"]["args"]
        if not path:
            lines.remove(calls[edit.call])
        elif edit.by is not None:
            reduce(getitem, path[:-1], arguments)[path[-1]] = edit.by
        else:
            owner = reduce(getitem, path[:-2], arguments)
            for holder in (owner, owner.get("pNext") or {}):
                for array in (path[-2], *_BESIDE.get(path[-2], ())):
                    if holder.get(array):
                        del holder[array][path[-1]]
    return lines


def frames(count=4, *, is_wrong_in=0, in_flight=False):
    """Each frame fills 'data', copies it to the swapchain's image, and presents. Its second barrier is needless."""
    stream = Stream()
    data, (swapchain, images), fence = stream.buffer(4096), stream.swapchain(), stream.fence()
    stream.name(data, "data")
    for number in range(1, count + 1):
        acquired, drawn, commands = stream.semaphore(), stream.semaphore(), Commands(stream)
        image = images[number % 2].at(layout="TRANSFER_DST_OPTIMAL")
        stream.acquire(swapchain, number % 2, acquired)
        if in_flight:
            commands.barrier("COPY", FILLED, data)
        with commands.label("simulate"):
            commands.fill(data)
        if number != is_wrong_in:
            commands.barrier(FILLED, COPY_READ, data)
        commands.barrier("COPY", COPIED, image, ("UNDEFINED", image.layout))
        with commands.label("show"):
            commands.copy(data, image)
        commands.barrier(COPIED, "", image, (image.layout, "PRESENT_SRC_KHR"))
        commands.barrier(EVERYTHING, EVERYTHING)
        commands.submit([Sync(acquired, 0, "COPY")], [Sync(drawn)], fence=fence * (not in_flight))
        if not in_flight:
            stream.wait_for_fences(fence)
            stream.on_device("vkResetFences", pFences=[fence])
        stream.present(swapchain, number % 2, drawn)
    return stream

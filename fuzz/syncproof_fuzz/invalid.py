"""Graphs that are not valid. Each is a valid graph with one more resource or task, which has one named fault."""

from typing import Any

import msgspec

from syncproof_model.documents import Graph, encode

from .choices import Choices

Json = dict[str, Any]

_BUFFER: Json = {"id": "odd", "kind": "buffer", "size": 256}
_IMAGE: Json = {"id": "odd", "kind": "image", "format": "R8G8B8A8_UNORM", "extent": [16, 16, 1], "mips": 2, "layers": 2}
_USE: Json = {"resource": "odd", "stage": "COPY", "access": ["TRANSFER_WRITE"]}


def _fault(resource: Json = _BUFFER, use: Json | None = None, **task: Any) -> Json:
    """What to add to a graph: `resource`, and a task with these fields that uses it so."""
    uses = [_USE | (use or {})]
    return {"resources": [resource], "tasks": [{"id": "faulty", "needs": ["transfer"], "uses": uses} | task]}


def _twice(field: str) -> Json:
    return _fault() | {field: _fault()[field] * 2}


CONTRACT_FAULTS: dict[str, Json] = {
    "unknown-resource": _fault(use={"resource": "nowhere"}),
    "duplicate-resource": _twice("resources"),
    "duplicate-task": _twice("tasks"),
    "unknown-stage": _fault(use={"stage": "COMPUTE_SHADE"}),
    "unknown-access": _fault(use={"access": ["TRANSFER_WRIT"]}),
    "no-access": _fault(use={"access": []}),
    "access-of-another-stage": _fault(use={"access": ["SHADER_STORAGE_WRITE"]}),
    "bytes-past-the-end": _fault(use={"bytes": [128, 129]}),
    "bytes-start-past-the-end": _fault(use={"bytes": [512, 4]}),
    "mips-past-the-end": _fault(_IMAGE, {"mips": [1, 2]}),
    "layers-past-the-end": _fault(_IMAGE, {"layers": [2, 1]}),
    "after-an-unknown-task": _fault(after=["nobody"]),
    "after-itself": _fault(after=["faulty"]),
    "pin-to-an-unknown-queue": _fault(queue="nowhere"),
    "unknown-kind": _fault(_BUFFER | {"kind": "texture"}),
    "import-without-a-layout": _fault(_IMAGE | {"lifetime": "imported", "initial": {"family": 0}}),
}
"""Faults in the basic fields, which every implementation must refuse."""

FAULTS: dict[str, Json] = CONTRACT_FAULTS | {
    "empty-bytes": _fault(use={"bytes": [16, 0]}),
    "negative-bytes": _fault(use={"bytes": [-4, 8]}),
    "overflowing-bytes": _fault(use={"bytes": [4, 2**64 - 2]}),
    "fractional-bytes": _fault(use={"bytes": [0.5, 4]}),
    "mips-of-a-buffer": _fault(use={"mips": [0, 1]}),
    "bytes-of-an-image": _fault(_IMAGE, {"bytes": [0, 4]}),
    "missing-aspect": _fault(_IMAGE, {"aspects": ["DEPTH"]}),
    "layout-of-a-buffer": _fault(use={"layout": "GENERAL"}),
    "layout-forbids-the-access": _fault(_IMAGE, {"layout": "SHADER_READ_ONLY_OPTIMAL"}),
    "index-read-of-an-image": _fault(_IMAGE, {"stage": "INDEX_INPUT", "access": ["INDEX_READ"]}),
    "two-layouts-in-one-task": _fault(_IMAGE, uses=[_USE | {"layout": n} for n in ("GENERAL", "TRANSFER_DST_OPTIMAL")]),
    "buffer-without-a-size": _fault({"id": "odd", "kind": "buffer"}),
    "empty-buffer": _fault(_BUFFER | {"size": 0}),
    "unknown-format": _fault(_IMAGE | {"format": "R9G9B9_UNORM"}),
    "too-many-mips": _fault(_IMAGE | {"mips": 6}),
    "initial-of-a-transient": _fault(_IMAGE | {"initial": {"layout": "GENERAL"}}),
    "final-is-undefined": _fault(_IMAGE | {"lifetime": "persistent", "final": {"layout": "UNDEFINED"}}),
    "final-in-an-unknown-family": _fault(_BUFFER | {"lifetime": "persistent", "final": {"family": 99}}),
    "unknown-capability": _fault(needs=["video"]),
    "negative-cost": _fault(cost=-1),
    "misspelt-field": _fault(use={"partail": True}),
    "previous-of-a-single-copy": _fault(use={"previous": True}),
    "unknown-set": _fault(sets=["nothing"]),
    "unknown-completion": _fault(awaits=["nothing"]),
    "unknown-version": _fault(consumes=["nothing"]),
    "host-and-device-in-one-task": _fault(uses=[_USE, _USE | {"stage": "HOST", "access": ["HOST_READ"]}]),
    "join-that-uses-memory": _fault(join=True),
}
"""With those that this project's specification adds."""


def with_fault(choices: Choices, valid: Graph, fault: str) -> Json:
    """`valid` as JSON, with the named fault somewhere in it and no other."""
    graph: Json = msgspec.json.decode(encode(valid))
    for field, added in FAULTS[fault].items():
        position = choices.below(len(graph[field]) + 1)
        graph[field][position:position] = added
    return graph

"""The lines of the protocol. Unknown fields of a line are ignored; the documents within it are read strictly."""

from typing import Any

import msgspec

from syncproof_model.documents import Graph

FORMAT = "syncproof.adapter/1"
NULL = msgspec.Raw(b"null")


class Greeting(msgspec.Struct):
    format: str
    name: str
    features: msgspec.Raw = NULL


class Reply(msgspec.Struct):
    """Besides `id`, exactly one field is given."""

    id: int
    plan: msgspec.Raw = NULL
    receipt: msgspec.Raw = NULL
    invalid: str | None = None
    unsupported: str | None = None


def spell_out(graph: Graph | dict[str, Any]) -> dict[str, Any]:
    """`graph` with every field that the contract's examples have, even where it has its default value."""
    spelt: dict[str, Any] = msgspec.to_builtins(graph)
    spelt.setdefault("name", "unnamed")
    for task in spelt["tasks"]:
        task.setdefault("needs", [])
    for resource in spelt["resources"]:
        if resource.get("lifetime") == "imported":
            resource.setdefault("initial", {}).setdefault("family", 0)
    return spelt

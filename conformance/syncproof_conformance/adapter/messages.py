"""The lines of the protocol. Unknown fields of a line are ignored; the documents within it are read strictly."""

import fnmatch
from typing import Any

import msgspec
from msgspec.structs import replace

from syncproof_fuzz.features import CONTRACT, EVERYTHING, EXECUTED, Features
from syncproof_model.documents import Graph, InvalidInput, decode

from ..subjects import SUBJECTS, uses_of, without_unusable_subjects

FORMAT = "syncproof.adapter/1"
NULL = msgspec.Raw(b"null")


class Greeting(msgspec.Struct):
    format: str
    name: str
    features: msgspec.Raw = NULL


class Reply(msgspec.Struct):
    """Besides `id`, exactly one field is given; `own` may go with `plan`."""

    id: int
    plan: msgspec.Raw = NULL
    receipt: msgspec.Raw = NULL
    own: msgspec.Raw = NULL
    executed: bool = False
    invalid: str | None = None
    unsupported: str | None = None


def features_of(greeting: Greeting) -> Features:
    """Raises `InvalidInput`."""
    if greeting.features == NULL:
        return CONTRACT
    features = decode(bytes(greeting.features), Features)
    if features.executes:
        named = msgspec.json.decode(greeting.features).keys() & Features.__struct_fields__
        implied = {"concurrent_sharing": not features.exclusive_sharing}
        features = replace(EXECUTED, **implied | {name: getattr(features, name) for name in named})
    if not (features.exclusive_sharing or features.concurrent_sharing):
        raise InvalidInput("`exclusive_sharing` and `concurrent_sharing` are both off, but a resource needs one")
    names = [name for subject in SUBJECTS for name in uses_of(subject, EVERYTHING)]
    for pattern in features.declined_uses:
        if not fnmatch.filter(names, pattern):
            raise InvalidInput(f"{pattern!r} in `declined_uses` matches no use; their names are like {names[0]!r}")
    if not uses_of("buffer", features):
        raise InvalidInput("`declined_uses` leaves no use of a buffer")
    return without_unusable_subjects(features)


def spell_out(graph: Graph | dict[str, Any]) -> dict[str, Any]:
    """`graph` with every basic field, even where it has its default value."""
    spelt: dict[str, Any] = msgspec.to_builtins(graph)
    spelt.setdefault("name", "unnamed")
    for task in spelt["tasks"]:
        task.setdefault("needs", [])
    for resource in spelt["resources"]:
        if resource.get("lifetime") == "imported":
            resource.setdefault("initial", {}).setdefault("family", 0)
    return spelt

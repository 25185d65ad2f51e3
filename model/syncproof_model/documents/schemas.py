"""JSON Schemas, generated from the documents' classes."""

from typing import Any

import msgspec

from .base import Document
from .case import Case
from .graph import Graph
from .plan import Plan
from .receipt import Receipt
from .topology import Topology
from .verdict import Verdict

DOCUMENTS: dict[str, type[Document]] = {
    kind.__name__.lower(): kind for kind in (Graph, Topology, Plan, Receipt, Verdict, Case)
}


def schema_of(kind: type[Document]) -> dict[str, Any]:
    """The form of a document. What a schema cannot say, such as that an id is known, the readers check."""
    schema = msgspec.json.schema(kind)
    for definition in schema["$defs"].values():
        definition["patternProperties"] = {"^x-": {}}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}

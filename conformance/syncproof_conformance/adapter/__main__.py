"""The implementation's side of the protocol, serving this project's compiler and runtime. Copy it for your own.

syncproof conform --impl 'python -m syncproof_conformance.adapter'
"""

import json
import sys
from typing import Any

from syncproof_fuzz.implementation import Implementation, Reference, Refused, Unsupported
from syncproof_model.documents import Graph, Plan, Topology, encode, from_builtins, write_file


def serve(implementation: Implementation) -> None:
    send({"format": "syncproof.adapter/1", "name": implementation.name, "features": implementation.features})
    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            reply = answer(implementation, request)
        except Refused as why:
            reply = {"invalid": str(why)}
        except Unsupported as why:
            reply = {"unsupported": str(why)}
        send({"id": request["id"]} | reply)


def answer(implementation: Implementation, request: dict[str, Any]) -> dict[str, object]:
    match request["op"]:
        case "compile":
            topology = from_builtins(request["topology"], Topology)
            compiled = implementation.compile(request["graph"], topology, request.get("options", {}))
            return {"plan": compiled} if isinstance(compiled, Plan) else {"plan": compiled.plan, "own": compiled.own}
        case "submit":
            graph, plan = from_builtins(request["graph"], Graph), from_builtins(request["plan"], Plan)
            receipt = implementation.submit(graph, plan, request["reject"], request["frames"], request["retry"])
            return {"receipt": receipt}
        case unknown:
            raise Unsupported(f"unknown op {unknown!r}")


def send(message: dict[str, object]) -> None:
    """One line on standard output, flushed."""
    write_file("-", encode(message))


if __name__ == "__main__":
    serve(Reference())

"""Small graphs for replay tests, and a way to break their plans."""

from msgspec.structs import replace

from syncproof.compiler import Options, compile_graph
from syncproof_model.documents import TOPOLOGIES, Graph, from_builtins

WRITE, READ = ("COPY", "TRANSFER_WRITE"), ("COPY", "TRANSFER_READ")


def buffer(name="r", size=1024, **more):
    return {"id": name, "kind": "buffer", "size": size, **more}


def image(name="r", format="R8G8B8A8_UNORM", extent=(9, 6, 1), **more):
    return {"id": name, "kind": "image", "format": format, "extent": list(extent), **more}


def use(kind, resource="r", **more):
    return {"resource": resource, "stage": kind[0], "access": list(kind[1:]), **more}


def task(name, *uses, **more):
    return {"id": name, "uses": list(uses), **more}


def graph(resources, *tasks, **more):
    return from_builtins({"format": "syncproof.graph/1", "resources": resources, "tasks": list(tasks), **more}, Graph)


def compiled(graph, topology="discrete", features=(), **options):
    return compile_graph(graph, replace(TOPOLOGIES[topology], features=features), Options(**options))


def without_waits(plan):
    lists = {
        place: tuple(replace(packet, waits=()) for packet in packets) for place, packets in plan.packet_lists().items()
    }
    return plan.with_packet_lists(lists)

"""Short ways to write graphs and to look at their plans."""

from benchmarks.workloads import use as use
from syncproof.compiler import Options, compile_graph
from syncproof_model.documents import TOPOLOGIES, Graph, from_builtins
from syncproof_model.documents.plan import barriers_in
from syncproof_model.fast import check


def buffer(name, size=1024, **more):
    return {"id": name, "kind": "buffer", "size": size, **more}


def image(name, format="R8G8B8A8_UNORM", **more):
    return {"id": name, "kind": "image", "format": format, "extent": [16, 16, 1], **more}


def task(name, *uses, **more):
    return {"id": name, "uses": list(uses), **more}


def host(access, resource, **more):
    return {"resource": resource, "stage": "HOST", "access": [f"HOST_{access.upper()}"], **more}


def graph(resources, *tasks, **more):
    return from_builtins({"format": "syncproof.graph/1", "resources": resources, "tasks": list(tasks), **more}, Graph)


def planned(document, topology="discrete", **options):
    """The plan, which the model must accept."""
    plan = compile_graph(document, TOPOLOGIES.get(topology, topology), Options(**options))
    assert [violation.message for violation in check(document, plan).violations] == []
    return plan


def packets(plan, frame=0):
    """The queue and the tasks of each packet that has tasks."""
    found = [(p.queue, [command.task for command in p.commands if command.task]) for p in plan.frame(frame)]
    return [(queue, tasks) for queue, tasks in found if tasks]


def order(plan):
    return [name for _, tasks in packets(plan) for name in tasks]


def queue_of(plan):
    return {name: queue for queue, tasks in packets(plan) for name in tasks}


def entries(plan, frame=0):
    return barriers_in(plan.frame(frame))


def transfers(plan, frame=0):
    """Both halves of each."""
    return [entry for entry in entries(plan, frame) if entry.src_family != entry.dst_family]


def layouts(plan, frame=0):
    return [(entry.old_layout, entry.new_layout) for entry in entries(plan, frame) if entry.new_layout]


def waits(plan, frame=0):
    return [(packet.queue, wait) for packet in plan.frame(frame) for wait in packet.waits]

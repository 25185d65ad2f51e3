"""Short ways to write a graph and a plan. `COPY/TRANSFER_WRITE` is a stage with its accesses."""

from syncproof_model.documents import TOPOLOGIES, Barrier, Command, Graph, Packet, Plan, Resource, Signal, Task, Use

COPY_IN, COPY_OUT = "COPY/TRANSFER_WRITE", "COPY/TRANSFER_READ"
STORE, LOAD = "COMPUTE_SHADER/SHADER_STORAGE_WRITE", "COMPUTE_SHADER/SHADER_STORAGE_READ"
SAMPLE = "FRAGMENT_SHADER/SHADER_SAMPLED_READ"
ALL = "ALL_COMMANDS/MEMORY_READ|MEMORY_WRITE"
QUEUES = (*TOPOLOGIES["discrete"].queues, TOPOLOGIES["same-family"].queues[1])


def masks(text):
    stages, _, accesses = text.partition("/")
    return tuple(filter(None, stages.split("|"))), tuple(filter(None, accesses.split("|")))


def buffer(name, size=1024, **more):
    return Resource(name, "buffer", size, **more)


def image(name, format="R8G8B8A8_UNORM", **more):
    return Resource(name, "image", None, format, (64, 64, 1), **more)


def use(resource, how, **more):
    (stage,), accesses = masks(how)
    return Use(resource, stage, accesses, **more)


def graph(resources, **tasks):
    """Each task is a use or a list of them."""
    listed = [Task(name, tuple(uses) if isinstance(uses, list) else (uses,)) for name, uses in tasks.items()]
    return Graph(tuple(resources), tuple(listed))


def barrier(resource=None, source="", target="", old=None, new=None, families=(None, None), **more):
    return Barrier(resource, *masks(source), *masks(target), old, new, *families, **more)


def packet(queue, *commands, waits=(), signal=None, **more):
    """A command is a task's id, a barrier, or a list of barriers."""
    made = [
        Command(command)
        if isinstance(command, str)
        else Command(None, tuple(command if isinstance(command, list) else [command]))
        for command in commands
    ]
    return Packet(queue, tuple(waits), tuple(made), Signal(signal) if isinstance(signal, int) else signal, **more)


def plan(*packets, **more):
    return Plan(QUEUES, packets, **more)


def on_one_queue(*commands, **more):
    return plan(packet("gfx0", *commands), **more)

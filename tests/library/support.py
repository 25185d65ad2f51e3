"""Small shaders and helpers that several test files use."""

import functools

import syncproof as sp

RGBA = "R8G8B8A8_UNORM"
TOPOLOGIES = ("single", "same-family", "discrete")

FULL_SCREEN = "void main() { gl_Position = vec4(gl_VertexIndex / 2 * 4 - 1, gl_VertexIndex % 2 * 4 - 1, 0.5, 1); }"
RED = "layout(location = 0) out vec4 color; void main() { color = vec4(1, 0, 0, 1); }"


class Add(sp.Head):
    source = sp.Pointer(sp.READ, "uint")
    target = sp.Pointer(sp.WRITE, "uint")
    amount = sp.Constant("uint")


ADD = "void main() { uint i = gl_WorkGroupID.x; push.target.at[i] = push.source.at[i] + push.amount; }"

spirv = functools.cache(sp.to_spirv)


def compute(gpu, body, head=None):
    return gpu.compute_pipeline(spirv(body, "comp", head), head)


def raster(gpu, vertex=FULL_SCREEN, fragment=RED, head=None, **state):
    return gpu.raster_pipeline(spirv(vertex, "vert", head), fragment and spirv(fragment, "frag", head), head, **state)


def add(graph, name, source, target, amount):
    """A task that sets `target` to `source` plus `amount`."""
    pipeline = compute(graph.context, ADD, Add)

    @graph.compute(name, Add(source=source, target=target))
    def task(task):
        task.recorder.bind(pipeline, amount=amount).dispatch(task.info(target).size // 4)

    return task


def nothing(task):
    pass


def queues_of(graph):
    return {command.task: packet.queue for packet in graph.plan.packets for command in packet.commands if command.task}


def uses_of(graph, task):
    return next(entry for entry in graph.document().tasks if entry.id == task).uses


def define(**members):
    return type("Defined", (sp.Head,), members)


def run(gpu, pipeline, constants=None, groups=1, **slots):
    """One dispatch, on objects of the Gpu. A slot may also be a function from the graph to its view."""
    with gpu.graph() as graph:
        views = {name: it(graph) if callable(it) else it and graph.external(it) for name, it in slots.items()}
        task = graph.compute("task", pipeline.head(**views))
        task.executes(lambda task: task.recorder.bind(pipeline, **constants or {}).dispatch(groups))
        graph.execute().wait()


def reject(monkeypatch, gpu, ordinals):
    """The driver turns down these of the next submissions."""
    backend, count = gpu.scheduler._timelines.backend, iter(range(1000))
    submit = backend.submit

    def rejecting(*arguments):
        if next(count) in ordinals:
            raise sp.Rejected("planted")
        submit(*arguments)

    monkeypatch.setattr(backend, "submit", rejecting)

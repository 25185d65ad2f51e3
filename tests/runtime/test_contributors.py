"""Output layers, their generations, and presentation contributors."""

from functools import partial

import pytest

from syncproof.compiler import Options
from syncproof.runtime import Callbacks, Declaration, Generations, Layer, Rejected, declare_output
from syncproof.runtime.backend.simulated import failing
from syncproof.runtime.simulation import stand_ins
from syncproof_model.documents import Graph, InvalidInput, Resource, Task, Use, Version
from syncproof_model.fast import check
from tests.wording.refusals import raises

PICTURE = {"kind": "image", "format": "R8G8B8A8_UNORM", "extent": (4, 4, 1)}
BASE = Graph((Resource("screen", **PICTURE, lifetime="swapchain"),), ())


def drawing(task, image, needs=("graphics",), **more):
    return Task(
        task, (Use(image, "COLOR_ATTACHMENT_OUTPUT", ("COLOR_ATTACHMENT_WRITE",), partial=True),), needs, **more
    )


class Overlay:
    def __init__(self, version="overlay"):
        self.version, self.generations, self.drawn, self.released = version, Generations(), [], []

    def publish(self, content):
        self.generations.publish(content, partial(self.released.append, content))

    def declare_layer(self, declaration):
        declaration.add(Resource("glass", **PICTURE))
        declaration.add(Version("overlay", "glass"))
        record = Callbacks(lambda recorder: self.drawn.append(self.generations.drawn(recorder)))
        declaration.add_task(drawing("draw", "glass", produces=("overlay",)), record)
        return Layer(self.version, self.generations)


class Empty:
    def declare_layer(self, _declaration):
        return Layer()


class Cursor:
    needs = ("graphics",)

    def declare_presentation(self, declaration, target):
        declaration.add_task(drawing("cursor", target, self.needs))


@pytest.fixture
def overlay():
    return Overlay()


def frame_runner(scheduler, overlay, callbacks):
    declaration = Declaration(BASE)
    declare_output(declaration, drawing("compose", "screen"), callbacks, "screen", [overlay, Empty()], [Cursor()])
    program = scheduler.admit(declaration, options=Options(in_flight=2), receipt=True)
    return program, partial(scheduler.execute, program, stand_ins(program.graph))


def test_layers_come_before_the_consumer_and_presenters_after_it(scheduler, overlay):
    program, run = frame_runner(scheduler, overlay, Callbacks())
    run()
    assert [event.task for event in program.receipt().events if event.state == "accepted"] == [
        "draw",
        "compose",
        "cursor",
    ]
    assert (program.graph.tasks[1].consumes, program.graph.tasks[1].after) == (("overlay",), ("draw",))
    assert program.graph.tasks[1].uses[-1] == Use("glass", "FRAGMENT_SHADER", ("SHADER_SAMPLED_READ",))
    assert check(program.graph, program.plan, program.receipt()).violations == ()
    assert overlay.drawn == [None]


def test_a_generation_is_kept_for_retry_retired_on_acceptance_and_released_on_completion(scheduler, backend, overlay):
    tokens = []
    _, run = frame_runner(scheduler, overlay, Callbacks(accepted=tokens.append))
    overlay.publish("hello")
    backend.fault = failing({("submit", 0): Rejected()})
    with raises(Rejected):
        run()
    assert overlay.generations.pending == "hello"
    run()
    scheduler.collect()
    assert (overlay.drawn, overlay.generations.pending, overlay.released) == (["hello"] * 2, None, [])
    scheduler.wait(*tokens)
    assert overlay.released == ["hello"]


def test_only_the_generation_that_was_drawn_is_retired(scheduler, overlay):
    _, run = frame_runner(scheduler, overlay, Callbacks(lambda _: overlay.publish("newer")))
    overlay.publish("never drawn")
    overlay.publish("drawn")
    run()
    assert (overlay.drawn, overlay.generations.pending, overlay.released) == (["drawn"], "newer", ["never drawn"])


class ComputeCursor(Cursor):
    needs = ("compute",)


@pytest.mark.parametrize(
    ("layers", "presenters", "message"),
    [([Overlay("other")], [], "none of its tasks produces"), ([Overlay()], [ComputeCursor()], "must need graphics")],
)
def test_a_wrong_contribution_leaves_the_declaration_as_it_was(layers, presenters, message):
    declaration = Declaration(BASE)
    with raises(InvalidInput, match=message):
        declare_output(declaration, drawing("compose", "screen"), Callbacks(), "screen", layers, presenters)
    assert (declaration.graph, declaration.callbacks) == (BASE, {})

"""State that one graph leaves for the next."""

import pytest
from msgspec.structs import replace

from syncproof.runtime import Callbacks, Declaration, Refused, Rejected, Scheduler, Stale
from syncproof.runtime.backend.simulated import failing
from syncproof.runtime.simulation import stand_ins
from syncproof.vulkan.backend import VulkanBackend
from syncproof_model.documents import (
    Barrier,
    Completion,
    Final,
    Graph,
    Initial,
    InvalidInput,
    Part,
    Release,
    Repeat,
    Resource,
    Task,
    Use,
)
from syncproof_model.fast import check
from tests.runtime.frames import GRAPH, PLAN, READ, SIZE, WRITE, Scene, copy, packet, plan_of
from tests.runtime.test_faults import Faulty
from tests.wording.refusals import raises

DATA = Resource("data", "buffer", 64, lifetime="persistent", final=Final(family=1, handoff=True))
RELEASE = Barrier("data", ("COPY",), WRITE, src_family=2, dst_family=1)
RELEASED = Part(None, 2, "copy0@1", Release(1))


def use(task, access, resource="data", **where):
    return Task(task, (Use(resource, "COPY", access, **where),))


def ran(scheduler, resource, tasks, *packets, frames=1):
    graph = Graph((resource,), tuple(tasks))
    program = scheduler.admit(Declaration(graph), plan_of(*packets, repeat=Repeat(2)))
    resources = stand_ins(graph)
    for _ in range(frames):
        scheduler.execute(program, resources)
    return program


def parts(scheduler, program, name="data", **options):
    return set(scheduler.handoff(program, name, **options).resource.initial.parts)


@pytest.fixture
def producer(scheduler):
    return ran(scheduler, DATA, [use("write", WRITE)], packet("copy0", "write", RELEASE))


def consumer(handoff, record=None):
    declaration = Declaration()
    declaration.add_import(handoff)
    declaration.add_task(replace(use("read", READ), queue="comp0"), Callbacks(record))
    return declaration


def test_a_pending_release_is_handed_over_and_acquired(scheduler, producer):
    handoff = scheduler.handoff(producer, "data")
    assert handoff.resource.initial.parts == (RELEASED,)
    assert handoff.completions == (Completion("copy0@1", "copy0", 1),)
    program = scheduler.admit(consumer(handoff), receipt=True)
    scheduler.execute(program, {"data": handoff.native})
    assert check(program.graph, program.plan, program.receipt()).violations == ()
    assert parts(scheduler, program) == {Part(None, 1, "comp0@1")}


def test_each_range_carries_the_state_of_whichever_queue_produced_it(scheduler):
    image = Resource("data", "image", format="R8_UNORM", extent=(4, 4, 1), mips=3, lifetime="persistent")
    general = {"resource": "data", "old_layout": "UNDEFINED", "new_layout": "GENERAL"}
    moved = Barrier(
        "data", old_layout="GENERAL", new_layout="TRANSFER_SRC_OPTIMAL", src_family=1, dst_family=0, mips=(1, 1)
    )
    packets = packet("copy0", Barrier(**general, mips=(0, 1))), packet("comp0", Barrier(**general, mips=(1, 1)), moved)
    assert parts(scheduler, ran(scheduler, image, [], *packets, frames=5)) == {
        Part("GENERAL", 2, "copy0@5", mips=(0, 1)),
        Part("GENERAL", 1, "comp0@5", Release(0, "TRANSFER_SRC_OPTIMAL"), mips=(1, 1)),
        Part("UNDEFINED", mips=(2, 1)),
    }


def test_readers_on_several_queues_are_joined_into_one_completion(scheduler, backend):
    shared = replace(DATA, sharing="concurrent", final=None)
    tasks = use("write", WRITE), use("a", READ), use("b", READ)
    waits = [("copy0", 1)]
    packets = packet("copy0", "write", signal=1), packet("comp0", "a", waits=waits), packet("gfx0", "b", waits=waits)
    assert parts(scheduler, ran(scheduler, shared, tasks, *packets)) == {Part(completion="gfx0@2")}
    backend.wait({"gfx0": 2}, 0)
    assert not any(backend.pending.values())


def test_each_copy_of_a_double_buffered_resource_has_its_own_state(scheduler):
    twice = replace(DATA, lifetime="double_buffered", final=None)
    program = ran(scheduler, twice, [use("write", WRITE)], packet("gfx0", "write"), frames=7)
    assert [parts(scheduler, program, copy=copy) for copy in (0, 1)] == [{Part(None, 0, f"gfx0@{n}")} for n in (7, 6)]


@pytest.mark.parametrize("spoiler", [packet("copy0", "again"), packet("host", "again")], ids=["device", "host"])
def test_what_is_left_of_an_overwritten_release_cannot_be_acquired(scheduler, spoiler):
    how = ("HOST", ("HOST_WRITE",)) if spoiler.queue == "host" else ("COPY", WRITE)
    again = Task("again", (Use("data", *how, bytes=(0, 8)),))
    program = ran(scheduler, DATA, [use("write", WRITE), again], packet("copy0", "write", RELEASE), spoiler)
    assert not any(part.release for part in parts(scheduler, program))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"initial": (replace(RELEASED, bytes=(0, 32)),)}, "clips a pending release"),
        ({"initial": (replace(RELEASED, release=None),)}, "clips a pending release"),
        ({"initial": (replace(RELEASED, release=Release(0)),)}, "was released as"),
        ({"initial": (replace(RELEASED, family=0),)}, "owned by family 2, not 0"),
        ({"completion": Completion("copy0@1", "gfx0", 1)}, "a completion of copy0 that reaches 1"),
        ({"size": 128}, "same kind, size and sharing"),
    ],
)
def test_an_import_that_differs_from_its_handoff_is_refused_at_admission(scheduler, producer, change, message):
    handoff = scheduler.handoff(producer, "data")
    scheduler.submit_outside("gfx0")
    initial = Initial(parts=change.get("initial", (RELEASED,)))
    resource = replace(handoff.resource, size=change.get("size", 64), initial=initial)
    declaration = Declaration(Graph((resource,), (), completions=(change.get("completion", *handoff.completions),)))
    declaration.expect("data", handoff)
    with raises(InvalidInput, match=message):
        scheduler.admit(declaration, plan_of())


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (Part("TRANSFER_SRC_OPTIMAL", 0, "gfx0@2"), "in the layout GENERAL"),
        (Part("GENERAL", 0, "gfx0@2", Release(1)), "not wholly released"),
    ],
)
def test_an_import_cannot_claim_a_layout_or_a_release_that_never_happened(scheduler, part, message):
    scheduler.execute(program := scheduler.admit(Declaration(GRAPH), PLAN), stand_ins(GRAPH))
    handoff = scheduler.handoff(program, "picture")
    resource = replace(handoff.resource, initial=Initial("UNDEFINED", parts=(part,)))
    declaration = Declaration(Graph((resource,), (), completions=handoff.completions))
    declaration.expect("picture", handoff)
    with raises(InvalidInput, match=message):
        scheduler.admit(declaration, plan_of())


@pytest.mark.parametrize("event", ["has run since", "has taken"])
def test_a_handoff_that_went_stale_after_admission_fails_before_anything_records(scheduler, producer, event):
    handoff, recorded = scheduler.handoff(producer, "data"), []
    declaration, bound = consumer(handoff, recorded.append), {"data": handoff.native}
    program = scheduler.admit(declaration)
    scheduler.execute(producer if event == "has run since" else scheduler.admit(consumer(handoff)), bound)
    for call in (lambda: scheduler.execute(program, bound), lambda: scheduler.admit(declaration)):
        with raises(Stale, match=event):
            call()
    assert not recorded


def test_a_handoff_describes_one_object_and_its_source_loses_that(scheduler, producer):
    handoff = scheduler.handoff(producer, "data")
    program = scheduler.admit(consumer(handoff))
    with raises(InvalidInput, match="not bound to the object"):
        scheduler.execute(program, {"data": object()})
    scheduler.execute(program, {"data": handoff.native})
    with raises(Stale, match="was handed over"):
        scheduler.execute(producer)
    assert scheduler.execute(producer, {"data": object()}).number == 1


def test_a_rejected_consumer_does_not_use_up_its_handoff(scheduler, backend, producer):
    handoff = scheduler.handoff(producer, "data")
    program = scheduler.admit(consumer(handoff))
    backend.fault = failing({("submit", 0): Rejected()})
    with raises(Rejected):
        scheduler.execute(program, {"data": handoff.native})
    assert scheduler.execute(program).number == 0


def test_only_what_a_plan_keeps_can_be_handed_over(scheduler):
    program = scheduler.admit(Declaration(GRAPH), PLAN)
    for name in ("seed", "absent"):
        with raises(InvalidInput, match=name):
            scheduler.handoff(program, name)


@pytest.mark.parametrize("final", [None, Final(family=1)])
def test_an_import_has_the_name_and_the_final_state_that_it_is_given(scheduler, producer, final):
    declaration = Declaration()
    declaration.add_import(scheduler.handoff(producer, "data"), "renamed", final)
    assert [(each.id, each.final) for each in scheduler.admit(declaration).graph.resources] == [("renamed", final)]


def test_an_import_does_not_take_over_another_completions_name(scheduler, producer):
    declaration = Declaration(Graph((), (), completions=(Completion("copy0@1", "gfx0", 9),)))
    with raises(InvalidInput, match="duplicate id"):
        declaration.add_import(scheduler.handoff(producer, "data"))


@pytest.mark.parametrize("rejected", [None, 2, 3])
def test_contents_reach_the_next_graph_on_another_queue_even_after_a_failed_frame(device, rejected):
    backend = Faulty(device)
    with Scene(device) as scene, Scheduler(backend) as scheduler:
        scene.run(scheduler, first := scheduler.admit(scene.declare(), PLAN))
        if rejected:
            backend.fault = failing({("submit", rejected): Rejected()})
            with raises(Rejected):
                scene.run(scheduler, first)
            with raises(Refused, match="partial"):
                scheduler.handoff(first, "picture")
        declaration = Declaration()
        for name in ("picture", "result"):
            declaration.add_import(scheduler.handoff(first, name, salvage=True))
        grab, look = GRAPH.tasks[4:6]
        declaration.add_task(
            replace(grab, needs=(), queue="comp0", uses=(replace(grab.uses[0], layout="GENERAL"), grab.uses[1])),
            Callbacks(scene.grab),
        )
        declaration.add_task(look, Callbacks(scene.look))
        second = scheduler.admit(declaration, receipt=True)
        scheduler.execute(second, {name: scene.resources[name] for name in ("picture", "result")})
        assert scene.seen.pop()[:: SIZE // 4] == [1, scene.stamp + 1000]
        assert check(second.graph, second.plan, second.receipt()).violations == ()


def test_a_chain_of_graphs_passes_data_round_the_queues(device):
    """Each graph copies one buffer to the other, on the next queue, knowing only what the last graph handed over."""
    with Scene(device) as scene, Scheduler(VulkanBackend(device)) as scheduler:
        names = ["seed", "middle"]
        resources = {name: scene.resources[name] for name in names}
        declaration = Declaration(Graph(tuple(replace(r, lifetime="persistent") for r in GRAPH.resources[:2]), ()))
        declaration.add_upload("load", "seed", bytes(range(SIZE)))
        for queue in ["gfx0", "comp0", "copy0", "comp0", "gfx0"]:
            task = Task("move", (Use(names[0], "COPY", READ), Use(names[1], "COPY", WRITE)), queue=queue)
            declaration.add_task(task, Callbacks(lambda recorder: copy(device, recorder, *names)))
            scheduler.execute(program := scheduler.admit(declaration, receipt=True), resources)
            assert check(program.graph, program.plan, program.receipt()).violations == ()
            declaration = Declaration()
            for name in names:
                declaration.add_import(scheduler.handoff(program, name))
            names.reverse()
        scheduler.wait_idle()
        assert [bytes(buffer.mapped) for buffer in resources.values()] == [bytes(range(SIZE))] * 2

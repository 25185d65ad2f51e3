"""What the scheduler keeps and reconsiders from frame to frame: recordings, routes, loads and a broken frame."""

import pytest
from msgspec.structs import replace

from syncproof.compiler import Options
from syncproof.runtime import Callbacks, Declaration, Refused, Rejected
from syncproof.runtime.backend.simulated import failing
from syncproof.runtime.tracking.spelling import spelt_for_vulkan
from syncproof_model.documents import Barrier, Graph, Hints, Plan, Repeat, Resource, Task, Wait, resolve_graph
from syncproof_model.documents.plan import barriers_in
from tests.runtime.frames import DISCRETE, FULL, WRITE, idle_graph, packet, plan_of
from tests.runtime.test_handoffs import DATA, ran, use
from tests.wording.refusals import raises


def logging(scheduler, reusable, order=("a", FULL, "b", "c", FULL, "d")):
    """A program whose tasks note when they are recorded, and when they run."""
    recorded, run = [], []

    def callbacks(name):
        def record(recorder):
            recorded.append(name)
            recorder.command_buffer.append(lambda: run.append(name))

        return Callbacks(record, reusable=name in reusable)

    declaration = Declaration(idle_graph(*"abcd"), {name: callbacks(name) for name in "abcd"})
    return scheduler.admit(declaration, plan_of(packet("gfx0", *order), repeat=Repeat(2))), recorded, run


@pytest.mark.parametrize("reusable", ["ab", "bd", "abcd", "c"])
def test_reusable_tasks_are_recorded_once_and_run_every_frame(scheduler, backend, reusable):
    program, recorded, run = logging(scheduler, reusable)
    for _ in range(2):
        scheduler.execute(program)
    assert [sum(isinstance(each, list) for each in batch.commands.handle) for batch in backend.pending["gfx0"]] == [
        2,
        2,
    ]
    scheduler.wait_idle()
    assert recorded == [*"abcd", *(name for name in "abcd" if name not in reusable)]
    assert run == [*"abcd"] * 2


def test_the_sixteen_recordings_that_were_used_last_are_kept(scheduler):
    program, recorded, _ = logging(scheduler, "abcd")

    def records(key):
        recorded.clear()
        scheduler.execute(program, reuse=key)
        return bool(recorded)

    assert [records(key) for key in (*range(16), 0, 16, 0, 2, 1)] == [*[True] * 16, False, True, False, False, True]


def test_a_recording_that_fails_is_not_kept(scheduler):
    errors = [KeyError("once")]

    def record(_):
        if errors:
            raise errors.pop()

    declaration = Declaration(idle_graph("a"), {"a": Callbacks(record, reusable=True)})
    program = scheduler.admit(declaration, plan_of(packet("gfx0", "a")))
    with raises(KeyError):
        scheduler.execute(program)
    assert scheduler.execute(program).number == 0


def test_without_reordering_callbacks_run_in_list_order_across_queues(scheduler):
    recorded, queues = [], ["gfx0", "comp0", "gfx0", "comp0"]
    graph = Graph((), tuple(Task(name, queue=queue) for name, queue in zip("abcd", queues, strict=True)))
    code = {name: Callbacks(lambda recorder: recorded.append((recorder.task, recorder.queue))) for name in "abcd"}
    scheduler.execute(scheduler.admit(Declaration(graph, code), options=Options(reorder=False)))
    assert recorded == list(zip("abcd", queues, strict=True))


def test_the_remainder_of_a_broken_frame_waits_only_for_its_own_packets(scheduler, backend):
    waits = [("copy0", 1), ("comp0", 1), ("comp0", 0), Wait("comp0", 1, frames_ago=1)]
    packets = packet("copy0", "a", signal=1), packet("comp0", "b", signal=1), packet("gfx0", "c", waits=waits)
    program = scheduler.admit(Declaration(idle_graph(*"abc")), plan_of(*packets, repeat=Repeat(2)))
    with raises(Refused, match=r"^no frame of this program was partly accepted$"):
        program.remainder()
    backend.fault = failing({("submit", 1): Rejected("scripted")})
    with raises(Rejected):
        scheduler.execute(program)
    assert program.remainder() == plan_of(packets[1], packet("gfx0", "c", waits=[("comp0", 1)]))


def blurring(scheduler, options, record=None, hints=None):
    graph = Graph((), (Task("blur", needs=("compute",), cost=8, hints=hints),))
    return scheduler.admit(Declaration(graph, {"blur": Callbacks(record)}), options=options)


def test_a_review_asks_to_try_another_queue_and_then_leaves_the_task_there(scheduler, backend):
    def record(recorder):
        recorder.command_buffer.extend([backend.tick] * (1 if recorder.queue == "comp0" else 5))

    options, queues = Options(in_flight=2), []
    program = blurring(scheduler, options, record, Hints(timing="any"))
    for _ in range(40):
        queues.append(scheduler.execute(program).token_of("blur").queue)
        scheduler.wait_idle()
        if wished := scheduler.review(program):
            assert (wished.routes, wished.in_flight) == ({"blur": "comp0"}, 2)
            program = blurring(scheduler, wished, record, Hints(timing="any"))
    assert queues == ["gfx0"] * 8 + ["comp0"] * 32


def test_a_review_follows_other_work_once_two_samples_agree(scheduler):
    program, wishes = blurring(scheduler, Options(in_flight=2)), {}
    for frame in range(1, 33):
        scheduler.execute(program)
        scheduler.submit_outside("comp0")
        if wished := scheduler.review(program):
            wishes[frame] = dict(wished.queue_loads), wished.in_flight
    assert wishes == {32: ({"gfx0": 0, "comp0": 32, "copy0": 0}, 2)}


def test_a_handoff_from_one_queue_submits_nothing(scheduler):
    program = ran(scheduler, DATA, [use("write", WRITE)], packet("copy0", "write"))
    before = scheduler.frontier()
    scheduler.handoff(program, "data")
    assert scheduler.frontier() == before


def test_what_nobody_owns_is_handed_over_in_the_family_of_the_graphics_queue(scheduler):
    graph = Graph((replace(DATA, final=None),), ())
    program = scheduler.admit(Declaration(graph), Plan(DISCRETE.queues[::-1], ()))
    assert scheduler.handoff(program, "data").resource.initial.family == 0


def test_a_rejection_names_its_queue_packet_and_frame(scheduler, backend):
    program = scheduler.admit(Declaration(), plan_of(packet("comp0"), repeat=Repeat(2)))
    scheduler.execute(program)
    backend.fault = failing({("submit", 0): Rejected("scripted")})
    with raises(Rejected, match=r"^comp0 rejected packet 0 of frame 1$"):
        scheduler.execute(program)


def test_a_transfer_in_later_frames_gets_the_layout_that_the_first_frame_left():
    image = Resource("image", "image", format="R8_UNORM", extent=(1, 1, 1), lifetime="persistent")
    opening, release = (
        Barrier("image", old_layout="UNDEFINED", new_layout="GENERAL"),
        Barrier("image", src_family=0, dst_family=1),
    )
    acquires = packet("comp0", release, replace(release, src_family=1, dst_family=0))
    steady = packet("gfx0", release), acquires, packet("gfx0", replace(release, src_family=1, dst_family=0))
    plan = plan_of(packet("gfx0", opening), repeat=Repeat(2, steady))
    named = spelt_for_vulkan(resolve_graph(Graph((image,), ())), plan)
    assert {(entry.old_layout, entry.new_layout) for entry in barriers_in(named.frame(1))} == {("GENERAL", "GENERAL")}


def test_a_second_release_with_no_acquire_between_finds_the_layout_lost():
    image = Resource("image", "image", format="R8_UNORM", extent=(1, 1, 1), lifetime="persistent")
    opening = Barrier("image", old_layout="UNDEFINED", new_layout="GENERAL")
    releases = (Barrier("image", src_family=0, dst_family=family) for family in (1, 2))
    named = spelt_for_vulkan(resolve_graph(Graph((image,), ())), plan_of(packet("gfx0", opening, *releases)))
    assert [entry.old_layout for entry in barriers_in(named.packets)] == ["UNDEFINED", "GENERAL", "UNDEFINED"]


def test_a_task_gets_the_current_copy_unless_it_asks_for_the_previous(scheduler):
    seen, graph = [], Graph((replace(DATA, lifetime="double_buffered", final=None),), (use("write", WRITE),))
    record = Callbacks(lambda recorder: seen.append(recorder.resource("data") + recorder.resource("data", True)))
    program = scheduler.admit(Declaration(graph, {"write": record}), options=Options(in_flight=1))
    for _ in range(2):
        scheduler.execute(program, {"data": ("a", "b")})
    assert seen == ["ab", "ba"]

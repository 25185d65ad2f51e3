"""Recorder leases, the order of submission, threads, time-outs and lifetimes, on the simulated back end."""

import gc
import os
import signal
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest
from msgspec.structs import replace

from syncproof.runtime import (
    Callbacks,
    Declaration,
    DeviceLost,
    Refused,
    Rejected,
    Scheduler,
    Semaphore,
    TimedOut,
)
from syncproof.runtime.backend.simulated import SimulatedBackend, SimulatedSemaphore, failing
from syncproof.runtime.simulation import stand_ins
from syncproof.runtime.tracking.spelling import spelt_for_vulkan
from syncproof_model.documents import Barrier, Graph, InvalidInput, Repeat, Resource, Signal, Wait, resolve_graph
from syncproof_model.fast import broken_rules
from tests.runtime.frames import DISCRETE, GRAPH, PLAN, idle_graph, packet, plan_of
from tests.wording.refusals import raises

PATIENCE = 20
LAYOUTS = "GENERAL", "TRANSFER_DST_OPTIMAL"
APART = plan_of(packet("gfx0", "a", signal=1), packet("comp0", "b", signal=1), repeat=Repeat(2))
CHAINED = plan_of(packet("gfx0", "a", signal=1), packet("comp0", "b", waits=[("gfx0", 1)]), repeat=Repeat(2))
USES = {
    "command_buffer": lambda r: r.command_buffer,
    "frame": lambda r: r.frame,
    "context": lambda r: r.context,
    "shared": lambda r: r.shared,
    "resource": lambda r: r.resource("seed"),
    "upload": lambda r: r.upload("seed", b"1234"),
    "retain": lambda r: r.retain(1),
    "on_complete": lambda r: r.on_complete(print),
}


class Thing:
    pass


def admit(scheduler, plan, **code):
    return scheduler.admit(Declaration(idle_graph("a", "b"), code), plan, receipt=True)


def elsewhere(call, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call, *arguments).result()


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_a_recorder_works_only_on_its_thread_during_its_callback(scheduler, use):
    kept = []

    def record(recorder):
        with raises(Refused, match="from another thread"):
            elsewhere(use, recorder)
        for stale in kept:  # of the task before, in this very command buffer, or of an earlier frame
            with raises(Refused, match=f"'{stale.task}' was used after its callback"):
                use(stale)
        kept.append(recorder)

    program = scheduler.admit(Declaration(GRAPH, dict.fromkeys(["gather", "grab"], Callbacks(record))), PLAN)
    for _ in range(2):
        scheduler.execute(program, stand_ins(GRAPH))
    assert len(kept) == 4


def test_a_recorder_tells_its_task_where_it_is(scheduler):
    seen = []
    code = Callbacks(lambda r: seen.append((r.task, r.queue, r.frame, r.context)))
    program = admit(scheduler, APART, b=code)
    for context in "xy":
        scheduler.execute(program, context=context)
    assert seen == [("b", "comp0", 0, "x"), ("b", "comp0", 1, "y")]


@pytest.mark.parametrize(
    ("task", "use", "error"),
    [("look", USES["command_buffer"], Refused), ("fill", lambda r: r.resource("absent"), InvalidInput)],
)
def test_a_recorder_names_the_task_that_asks_for_what_it_has_not(scheduler, task, use, error):
    with raises(error, match=f"task '{task}'"):
        scheduler.execute(scheduler.admit(Declaration(GRAPH, {task: Callbacks(use)}), PLAN), stand_ins(GRAPH))


def test_failed_validation_leaves_a_packet_retryable(scheduler):
    with scheduler.begin(program := admit(scheduler, CHAINED)) as attempt:
        with raises(Refused, match="is declared"):
            attempt.submit(0)
        attempt.record()
        for call, packet_number, message in [
            (attempt.submit, 1, "depends on packet 0"),
            (attempt.record, 1, "is recorded"),
            (attempt.submit, 2, "no packet 2"),
        ]:
            with raises(Refused, match=message):
                call(packet_number)
        with raises(Refused, match="has no token"):
            attempt.frame.token_of("a")
        token = attempt.submit(0)
        with raises(Refused, match="is accepted"):
            attempt.submit(0)
        attempt.submit_all()
    assert attempt.frame.token_of("a") == token
    assert [entry.accepted for entry in program.receipt().submissions] == [True, True]
    with raises(Refused, match="resolved"):
        attempt.record(0)


def test_a_packet_that_waits_for_a_later_one_is_submitted_after_it(scheduler):
    plan = plan_of(packet("gfx0", waits=[("comp0", 1)]), packet("gfx0"), packet("copy0"), packet("comp0", signal=1))
    scheduler.execute(program := admit(scheduler, plan))
    assert [entry.packet for entry in program.receipt().submissions] == [2, 3, 0, 1]


def test_a_signal_after_some_stages_does_not_pass_for_completion(scheduler, backend):
    plan = plan_of(packet("gfx0", signal=Signal(7, ("COPY",))), packet("comp0", waits=[("gfx0", 7)]))
    scheduler.execute(admit(scheduler, plan))
    timeline = backend.timelines["gfx0"]
    assert backend.pending["gfx0"][0].signals == (Semaphore(timeline.done, 1), Semaphore(timeline.early, 1, ("COPY",)))
    assert backend.pending["comp0"][0].waits == (Semaphore(timeline.early, 1),)


def test_the_host_waits_for_frame_n_minus_in_flight_and_no_more(scheduler, backend):
    program, finished = admit(scheduler, APART), []
    for _ in range(5):
        scheduler.execute(program)
        finished.append(backend.completed("comp0"))
    assert finished == [0, 0, 1, 2, 3]


def test_host_tasks_follow_the_frames_prerequisites(scheduler, backend):
    seen = []
    program = admit(
        scheduler, plan_of(packet("host", "a")), a=Callbacks(lambda _: seen.append(backend.completed("gfx0")))
    )
    frame = scheduler.execute(program, after=[scheduler.submit_outside("gfx0")])
    assert seen == [1]
    assert scheduler.is_complete(frame.token_of("a"))


def test_observers_hear_before_the_token_is_visible_and_all_hear_though_one_raises(scheduler):
    heard = []

    def first(token):
        heard.append(scheduler.frontier())
        raise KeyError

    plan = plan_of(packet("gfx0", "a", "b"), repeat=Repeat(1))
    program = admit(scheduler, plan, a=Callbacks(accepted=first), b=Callbacks(accepted=heard.append))
    with raises(KeyError):
        scheduler.execute(program)
    assert heard == [(), *scheduler.frontier()]
    assert (program.frames, program.spent) == (1, False)


def test_a_discard_observer_may_discard_again(scheduler):
    heard = []
    program = admit(scheduler, APART, a=Callbacks(discarded=lambda: (heard.append(1), attempt.discard())))
    with scheduler.begin(program) as attempt:
        pass
    assert heard == [1]


def test_without_recovery_packets_an_empty_one_joins_the_frontier(scheduler, backend):
    plan = plan_of(packet("copy0"), packet("comp0"), packet("gfx0"))
    backend.fault = failing({("submit", 2): Rejected()})
    with raises(Rejected):
        scheduler.execute(admit(scheduler, plan))
    (join,) = backend.pending["gfx0"]
    assert {wait.handle for wait in join.waits} == {backend.timelines[queue].done for queue in ("copy0", "comp0")}


def test_recovery_also_follows_work_without_a_signal_and_the_next_graph_follows_it(scheduler, backend):
    plan = plan_of(packet("copy0"), packet("gfx0"), recovery=(packet("gfx0", join=True),))
    backend.fault = failing({("submit", 1): Rejected()})
    with raises(Rejected):
        scheduler.execute(admit(scheduler, plan))
    assert backend.pending["gfx0"][0].waits == (Semaphore(backend.timelines["copy0"].done, 1),)
    scheduler.wait(*scheduler.execute(admit(scheduler, plan_of(packet("comp0")))).tokens)
    assert not any(backend.pending.values())


@pytest.mark.parametrize(("awaited", "broken"), [("gfx0", []), ("comp0", ["receipt.dependency"])])
def test_recovery_waits_for_what_was_accepted_whatever_its_plan_says(scheduler, backend, awaited, broken):
    mend = packet("copy0", waits=[(awaited, 1)], join=True)
    program = admit(scheduler, replace(APART, recovery=(mend,)))
    backend.fault = failing({("submit", 1): Rejected()})
    with raises(Rejected):
        scheduler.execute(program)
    scheduler.wait_idle()
    assert program.receipt().submissions[-1].waits == (Wait("gfx0", 1),)
    assert broken_rules(program.graph, program.plan, program.receipt()) == broken


def test_a_ctrl_c_while_an_attempt_begins_does_not_leave_it_open(scheduler):
    program = admit(scheduler, APART)
    scheduler.defer(partial(os.kill, os.getpid(), signal.SIGINT))
    with raises(KeyboardInterrupt):
        scheduler.begin(program)
    assert scheduler.execute(program).number == 0


def test_nothing_is_freed_while_a_submission_may_be_running(scheduler, backend):
    freed = []
    backend.fault = failing({("submit", 0): OSError()})
    with raises(OSError):
        scheduler.execute(admit(scheduler, APART, a=Callbacks(lambda r: r.on_complete(partial(freed.append, 1)))))
    scheduler.wait_idle()
    assert not freed
    scheduler.close()
    assert freed


def test_rejected_outside_work_gives_no_token(scheduler, backend):
    backend.fault = failing({("submit", 0): Rejected()})
    with raises(Rejected):
        scheduler.submit_outside("gfx0")
    assert scheduler.frontier() == ()


def test_workers_record_together_and_independent_queues_submit_together(backend):
    recording, submitting = threading.Barrier(2, timeout=PATIENCE), threading.Barrier(2, timeout=PATIENCE)
    backend.fault = lambda operation: operation == "submit" and submitting.wait()
    meet = Callbacks(lambda _: recording.wait())
    with Scheduler(backend, workers=2) as scheduler:
        assert len(scheduler.execute(admit(scheduler, APART, a=meet, b=meet)).tokens) == 2


@pytest.mark.parametrize("hooked", "ab")
def test_workers_submit_a_packet_with_a_hook_by_itself(backend, hooked):
    submitting, met = threading.Barrier(2, timeout=0.2), []

    def try_to_meet(operation):
        with suppress(threading.BrokenBarrierError):
            met.extend([submitting.wait()] if operation == "submit" else [])

    backend.fault = try_to_meet
    with Scheduler(backend, workers=2) as scheduler:
        program = admit(scheduler, APART, **{hooked: Callbacks(before_submit=lambda _: None)})
        assert (len(scheduler.execute(program).tokens), met) == (2, [])


@pytest.mark.parametrize("inside", [0, 1])
def test_a_packet_with_a_hook_is_submitted_alone(scheduler, backend, inside):
    def intrude(_operation):
        backend.fault = failing({})
        with raises(Refused, match="cannot be submitted together"):
            elsewhere(attempt.submit, 1 - inside)

    program = admit(scheduler, APART, a=Callbacks(before_submit=lambda _: None))
    with scheduler.begin(program) as attempt:
        attempt.record()
        backend.fault = intrude
        attempt.submit(inside)
        elsewhere(attempt.submit, 1 - inside)
    assert program.frames == 1


def test_a_failure_lets_a_submission_in_progress_be_accepted(scheduler, backend):
    def fail_the_other(_operation):
        backend.fault = failing({("submit", 0): Rejected()})
        with raises(Rejected):
            elsewhere(attempt.submit, 1)
        assert attempt.transaction.state == "discarding"

    with scheduler.begin(admit(scheduler, APART)) as attempt:
        attempt.record()
        backend.fault = fail_the_other
        attempt.submit(0)
    assert attempt.transaction.tasks.states == ["accepted", "discarded"]


def test_discarding_stops_another_threads_submission_after_its_packet(scheduler, backend):
    with scheduler.begin(admit(scheduler, APART)) as attempt:
        attempt.record()
        backend.fault = lambda _: elsewhere(attempt.discard)
        with raises(Refused, match="ended while"):
            attempt.submit_all()
    assert attempt.transaction.tasks.states == ["accepted", "discarded"]
    with raises(Refused, match="not in frame 0"):
        attempt.frame.token_of("absent")


def test_a_device_that_does_not_finish_times_out_and_nothing_is_freed(scheduler, backend):
    gate = SimulatedSemaphore()
    program = admit(scheduler, APART, a=Callbacks(before_submit=lambda extras: extras.waits.append(Semaphore(gate, 1))))
    for _ in range(2):
        scheduler.execute(program)
    for call in (partial(scheduler.execute, program), scheduler.wait_idle, scheduler.close):
        with raises(TimedOut, match="gfx0 = "):
            call()
    assert (len(backend.lists), backend.closed) == (4, False)
    gate.value = 1
    assert scheduler.execute(program).number == 2


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_stuck_callback_times_out_and_the_attempt_ends_when_it_returns(backend, by_hand):
    entered, free = threading.Event(), threading.Event()
    with Scheduler(backend, workers=2, timeout=0.05) as scheduler, ThreadPoolExecutor(1) as pool:
        program = admit(scheduler, APART, a=Callbacks(lambda _: (entered.set(), free.wait(PATIENCE))))
        with raises(TimedOut, match="still in a callback"), scheduler.begin(program) as attempt:
            pool.submit(attempt.record, 0) if by_hand else attempt.record()
            entered.wait(PATIENCE)
        free.set()
        assert attempt.transaction.wait_resolved(PATIENCE)
    assert {event.state for event in program.receipt().events[-2:]} == {"discarded"}


def test_a_second_ctrl_c_is_not_held_back(scheduler):
    reached = []

    def impatient(_token):
        for press in (1, 2):
            os.kill(os.getpid(), signal.SIGINT)
            reached.append(press)

    with raises(KeyboardInterrupt):
        scheduler.execute(admit(scheduler, APART, a=Callbacks(accepted=impatient)))
    assert reached == [1]


def test_any_thread_may_execute(scheduler):
    assert elsewhere(scheduler.execute, admit(scheduler, APART)).number == 0


def test_what_a_frame_uses_lives_until_completion_not_acceptance(scheduler):
    events, graph = [], Graph((Resource("data", "buffer", 4),), idle_graph("a", "b").tasks)

    def watched(name):
        weakref.finalize(thing := Thing(), events.append, name)
        return thing

    def record(recorder):
        if not recorder.frame:
            recorder.retain(watched("retained"))
            recorder.on_complete(partial(events.append, "slot"))
            scheduler.defer(partial(events.append, "deferred within"))

    program = scheduler.admit(Declaration(graph, {"a": Callbacks(record)}), APART)
    tokens = scheduler.execute(program, {"data": watched("swapped out")}).tokens
    scheduler.defer(partial(events.append, "deferred after"))
    scheduler.execute(program, {"data": Thing()})
    scheduler.wait(tokens[0])
    scheduler.collect()
    assert events == []
    scheduler.wait(*tokens)
    assert sorted(events) == ["deferred after", "deferred within", "retained", "slot", "swapped out"]


def test_what_outside_work_defers_waits_for_that_work(scheduler):
    freed = []
    token = scheduler.submit_outside("gfx0", lambda _: scheduler.defer(partial(freed.append, 1)))
    scheduler.collect()
    assert not freed
    scheduler.wait(token)
    assert freed


def test_a_deferred_action_that_raises_does_not_lose_the_others(scheduler):
    done = []
    scheduler.defer({}.popitem)
    scheduler.defer(partial(done.append, 1))
    with raises(KeyError):
        scheduler.collect()
    scheduler.collect()
    assert done == [1]


def test_programs_that_nobody_waits_for_do_not_pile_up(scheduler, backend):
    programs = weakref.WeakSet()
    for _ in range(50):
        programs.add(program := admit(scheduler, CHAINED))
        backend.wait({token.queue: token.value for token in scheduler.execute(program).tokens}, 0)
    gc.collect()
    assert len(programs) == 1
    assert len(backend.lists) <= 20


def test_closing_finds_the_device_lost_and_still_frees_everything():
    backend = SimulatedBackend(DISCRETE, failing({("wait", 0): DeviceLost()}))
    with Scheduler(backend) as scheduler:
        scheduler.execute(admit(scheduler, APART))
    assert (backend.closed, backend.lists) == (True, set())


def test_an_upload_owns_a_copy_of_its_data(scheduler):
    data, target = bytearray(b"mine"), bytearray(8)
    declaration = Declaration(Graph((Resource("data", "buffer", 8, lifetime="persistent"),), ()))
    declaration.add_upload("load", "data", data, offset=3)
    data[:] = b"gone"
    scheduler.wait(*scheduler.execute(scheduler.admit(declaration), {"data": target}).tokens)
    assert target == b"\0\0\0mine\0"


@pytest.mark.parametrize("once", [False, True])
def test_an_upload_declares_only_its_own_bytes(once):
    declaration = Declaration(Graph((Resource("data", "buffer", 8, lifetime="persistent"),), ()))
    declaration.add_upload("load", "data", b"abc", offset=4, once=once)
    (task,) = declaration.graph.tasks
    assert (task.once, [use.bytes for use in task.uses]) == (once, [(4, 3)])


def test_a_transfer_without_layouts_is_given_the_current_ones(scheduler, backend):
    image = Resource("image", "image", format="R8_UNORM", extent=(2, 2, 1), mips=2, lifetime="persistent")
    transfer = Barrier("image", src_family=0, dst_family=1)
    prepare = [Barrier("image", old_layout="UNDEFINED", new_layout=new, mips=(n, 1)) for n, new in enumerate(LAYOUTS)]
    packets = packet("comp0", transfer, waits=[("gfx0", 1)]), packet("gfx0", Barrier(), *prepare, transfer, signal=1)
    program = scheduler.admit(Declaration(Graph((image,), ())), plan_of(*packets, repeat=Repeat(2)))
    for _ in range(2):
        scheduler.execute(program, {"image": object()})
    for batch in (*backend.pending["gfx0"], *backend.pending["comp0"]):
        entries = [(b.mips, b.old_layout, b.new_layout) for b, _ in batch.commands.handle[-1]]
        assert entries == [((n, 1), layout, layout) for n, layout in enumerate(LAYOUTS)]


@pytest.mark.parametrize("lifetime", ["persistent", "double_buffered"])
def test_a_transfer_whose_layout_varies_among_later_frames_is_not_given_one(lifetime):
    """With two copies, it is the fourth frame that first finds the other layout."""
    image = Resource("image", "image", format="R8_UNORM", extent=(2, 2, 1), lifetime=lifetime)
    first, later = (Barrier("image", old_layout="UNDEFINED", new_layout=new) for new in LAYOUTS)
    opening = first, replace(first, previous=lifetime == "double_buffered")
    release = Barrier("image", src_family=0, dst_family=1)
    plan = plan_of(packet("gfx0", *opening), repeat=Repeat(2, (packet("gfx0", release, later),)))
    assert spelt_for_vulkan(resolve_graph(Graph((image,), ())), plan) == plan


def test_barriers_follow_swapped_and_double_buffered_resources(scheduler, backend):
    graph = Graph((Resource("swapped", "buffer", 4), Resource("twice", "buffer", 4, lifetime="double_buffered")), ())
    barriers = Barrier("swapped"), Barrier("twice"), Barrier("twice", previous=True)
    program = scheduler.admit(Declaration(graph), plan_of(packet("gfx0", *barriers), repeat=Repeat(3)))
    for external in "xxy":
        scheduler.execute(program, {"swapped": external, "twice": ("a", "b")})
    bound = ["".join(call[0][1] for call in batch.commands.handle) for batch in backend.pending["gfx0"]]
    assert bound == ["xab", "xba", "yab"]

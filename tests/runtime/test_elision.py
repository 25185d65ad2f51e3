"""Which waits reach the driver. Counts are written (planned, emitted, same-queue, merged, inherited)."""

import pytest
from msgspec.structs import astuple

from syncproof.runtime import Callbacks, Declaration, Semaphore, SwapchainImage
from syncproof.runtime.backend.simulated import SimulatedSemaphore
from syncproof.runtime.simulation import simulate, stand_ins
from syncproof_conformance.cases import load_cases
from syncproof_model.documents import Completion, Graph, Repeat, Resource, Signal, SwapchainOperation, Wait
from syncproof_model.fast import check
from tests.runtime.frames import GRAPH, PLAN, idle_graph, packet, plan_of

COPY = ("COPY",)
PRODUCERS = packet("copy0", signal=1), packet("copy0", signal=2), packet("copy0", signal=Signal(3, COPY))
LOADED = idle_graph(completions=(Completion("load", "copy0", 1),))
OUTSIDE = Wait("copy0", 1, outside=True)


def counts(receipt):
    return [astuple(entry.counts) for entry in receipt.submissions]


@pytest.mark.parametrize(
    ("waits", "emitted"),
    [
        ([Wait("copy0", 1), Wait("copy0", 2)], [1]),
        ([Wait("copy0", 2), Wait("copy0", 1, COPY)], [0]),
        ([Wait("copy0", 2), Wait("copy0", 2)], [0]),
        ([Wait("copy0", 1, COPY), Wait("copy0", 1, COPY), Wait("copy0", 2, COPY)], [0, 2]),
        ([Wait("copy0", 1), Wait("copy0", 2, COPY)], [0, 1]),
        ([Wait("copy0", 1), Wait("copy0", 3)], [0, 1]),
        ([Wait("copy0", 0), Wait("copy0", 1)], [1]),
        ([OUTSIDE, Wait("copy0", 1)], [0, 1]),
    ],
)
def test_a_wait_merges_only_into_one_on_all_commands_or_its_twin(waits, emitted):
    last = simulate(LOADED, plan_of(*PRODUCERS, packet("gfx0", waits=waits))).submissions[-1]
    assert list(last.waits) == [waits[index] for index in emitted]
    assert astuple(last.counts) == (len(waits), len(emitted), 0, len(waits) - len(emitted), 0)


@pytest.mark.parametrize(
    ("queue", "earlier", "later", "inherited"),
    [
        ("gfx0", Wait("copy0", 2), Wait("copy0", 2), 1),
        ("gfx0", Wait("copy0", 2), Wait("copy0", 1, COPY), 1),
        ("gfx0", OUTSIDE, OUTSIDE, 1),
        ("gfx0", Wait("copy0", 1), Wait("copy0", 2), 0),
        ("gfx0", Wait("copy0", 2, COPY), Wait("copy0", 1), 0),
        ("gfx0", Wait("copy0", 3), Wait("copy0", 1), 0),
        ("gfx0", Wait("copy0", 2), OUTSIDE, 0),
        ("comp0", Wait("copy0", 2), Wait("copy0", 2), 0),
    ],
)
def test_a_wait_is_inherited_only_from_one_on_all_commands_of_its_own_queue(queue, earlier, later, inherited):
    plan = plan_of(*PRODUCERS, packet(queue, waits=[earlier]), packet("gfx0", waits=[later]))
    assert counts(simulate(LOADED, plan))[-1] == (1, 1 - inherited, 0, 0, inherited)


def test_a_rejected_submission_publishes_no_coverage():
    plan = plan_of(PRODUCERS[0], packet("gfx0", waits=[("copy0", 1)]))
    assert counts(simulate(idle_graph(), plan, rejections=[1]))[1:] == [(1, 1, 0, 0, 0)] * 2


def test_a_wait_for_an_earlier_frame_is_left_out_at_first_and_then_inherited():
    waits = [Wait("copy0", 1, frames_ago=1)]
    plan = plan_of(packet("gfx0", waits=waits), PRODUCERS[0], packet("gfx0", waits=[("copy0", 1)]), repeat=Repeat(2))
    assert counts(simulate(idle_graph(), plan, frames=3))[::3] == [(0, 0, 0, 0, 0), (1, 0, 0, 0, 1), (1, 0, 0, 0, 1)]


def test_coverage_outlives_a_graph(scheduler):
    first = scheduler.admit(Declaration(), plan_of(PRODUCERS[0], packet("gfx0", waits=[("copy0", 1)])))
    scheduler.execute(first)
    plan = plan_of(packet("gfx0", waits=[OUTSIDE]), packet("comp0", waits=[OUTSIDE]))
    second = scheduler.admit(Declaration(LOADED), plan, receipt=True)
    scheduler.execute(second)
    assert counts(second.receipt()) == [(1, 0, 0, 0, 1), (1, 1, 0, 0, 0)]
    assert astuple(second.counts) == (2, 1, 0, 0, 1)
    assert [(entry.queue, entry.wait) for entry in second.receipt().coverage] == [("gfx0", OUTSIDE)]


def test_binary_and_outside_semaphores_are_always_waited_for_and_cover_nothing(scheduler, backend):
    screen = Resource("screen", "image", format="R8_UNORM", extent=(1, 1, 1), lifetime="swapchain")
    operation, timeline = (SwapchainOperation("screen"),), backend.timelines["copy0"].done
    graph = Graph((screen,), idle_graph("hooked").tasks, completions=LOADED.completions)
    plan = plan_of(packet("gfx0", "hooked", acquires=operation, presents=operation), packet("gfx0", waits=[OUTSIDE]))
    hook = Callbacks(before_submit=lambda extras: extras.waits.append(Semaphore(timeline, 1)))
    image = SwapchainImage(object(), SimulatedSemaphore(), SimulatedSemaphore())
    token = scheduler.submit_outside("copy0")
    program = scheduler.admit(Declaration(graph, {"hooked": hook}), plan, receipt=True)
    scheduler.execute(program, {"screen": image}, after=[token])
    first, second = backend.pending["gfx0"]
    assert [wait.handle for wait in first.waits] == [timeline, image.acquired, timeline]
    assert first.signals[-1].handle is image.rendered
    assert [wait.handle for wait in second.waits] == [timeline]
    assert counts(program.receipt()) == [(0, 0, 0, 0, 0), (1, 1, 0, 0, 0)]


@pytest.mark.parametrize(("name", "elided"), [("behind a barrier", 1), ("with no barrier", 0)])
def test_a_wait_for_the_own_queue_is_elided_only_where_barriers_do_its_work(name, elided):
    case = next(case for case in load_cases() if case.name == f"same queue wait is elided {name}")
    assert counts(simulate(case.graph, case.plan, checker=check))[1] == (1, 1 - elided, elided, 0, 0)
    assert counts(simulate(case.graph, case.plan))[1] == (1, 1, 0, 0, 0)


def test_a_join_waits_for_the_last_signal_of_every_other_queue_in_any_frame():
    steady = packet("comp0", signal=1), packet("gfx0", join=True, signal=1)
    plan = plan_of(*PRODUCERS[:2], repeat=Repeat(2, steady))
    receipt = simulate(idle_graph(), plan, frames=3)
    assert set(receipt.submissions[3].waits) == {Wait("copy0", 2, frames_ago=1), Wait("comp0", 1)}
    assert counts(receipt)[-1] == (2, 1, 0, 0, 1)
    assert check(idle_graph(), plan, receipt).violations == ()


def test_every_right_plan_among_the_cases_gets_a_right_receipt_under_any_one_rejection():
    right = [case for case in load_cases() if case.expect == "ok"]
    assert len(right) > 40
    for case in right:
        frames = 3 if case.plan.repeat else 1
        for rejected in range(len(case.plan.packets) + 1):
            for retry in (True, False):
                receipt = simulate(case.graph, case.plan, [rejected], frames, retry, check)
                assert check(case.graph, case.plan, receipt).violations == (), case.name


def test_receipts_can_be_taken_for_ever_in_flat_memory(scheduler):
    program, resources, sizes = scheduler.admit(Declaration(GRAPH), PLAN, receipt=True), stand_ins(GRAPH), []
    for _ in range(12):
        scheduler.execute(program, resources)
        receipt = program.take_receipt()
        assert check(GRAPH, PLAN, receipt).violations == ()
        sizes.append(len(receipt.submissions) // len(PLAN.packets))
    assert sizes == [1, 2, 3, 4, *[5] * 8]

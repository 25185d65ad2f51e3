"""Each flaw of a receipt, and of a plan's bookkeeping, is told with its place."""

import pytest
from msgspec.structs import replace

from syncproof_model.documents import Completion, Counts, Final, Graph, Receipt, Repeat, Signal, Submission, Task, Wait
from syncproof_model.documents.graph import ResourceSet
from syncproof_model.fast import broken_rules, check
from syncproof_model.waivers import Waiver, Waivers
from tests.model.plans import COPY_IN, LOAD, QUEUES, barrier, buffer, graph, image, on_one_queue, packet, plan, use

IDLE = Graph((), (Task("a"), Task("b")))
WAIT = Wait("gfx0", 1)
TWO = plan(packet("gfx0", "a", signal=1), packet("comp0", "b", waits=[WAIT]), repeat=Repeat(2))
FIRST, SECOND = Submission(0, True, Counts(0, 0, 0, 0, 0)), Submission(1, True, Counts(1, 1, 0, 0, 0), waits=(WAIT,))


def told(document, planned, receipt=None, **more):
    return [(v.rule, v.message, v.place and str(v.place)) for v in check(document, planned, receipt, **more).violations]


@pytest.mark.parametrize(
    ("counts", "waits", "text"),
    [
        (Counts(1, 1, 0, 1, 0), 1, "`planned` is 1, but emitted + same_queue + merged + inherited is 2"),
        (Counts(1, 1, 0, 0, 0), 2, "`emitted` is 1, but it lists 2 waits"),
        (Counts(0, 0, 0, 0, 0), 0, "`planned` is 0, but the plan gives it 1 waits"),
        (Counts(2, 1, 0, 0, 1), 1, "`planned` is 2, but the plan gives it 1 waits"),
        (Counts(1, 0, 1, 0, 0), 0, "`same_queue` is 1, but 0 of its waits are on its own queue"),
        (Counts(1, 0, 0, 1, 0), 0, "`merged` is 1, but at most 0 of its waits can merge"),
    ],
)
def test_counts_that_do_not_add_up(counts, waits, text):
    receipt = Receipt((FIRST, replace(SECOND, counts=counts, waits=(WAIT,) * waits)))
    assert told(IDLE, TWO, receipt) == [("receipt.counts", f"packet 1 of frame 0: {text}", "$.submissions[1]")]


@pytest.mark.parametrize(
    ("submissions", "text"),
    [
        ((FIRST, replace(FIRST, frame=1)), "packet 0 of frame 1 is accepted while frame 0 is unfinished"),
        (
            (replace(FIRST, accepted=False), SECOND),
            "packet 1 of frame 0 is accepted, but it waits for packet 0, which has not been",
        ),
    ],
)
def test_a_packet_that_is_accepted_too_early(submissions, text):
    assert told(IDLE, TWO, Receipt(submissions))[0] == ("receipt.dependency", text, "$.submissions[1]")


def test_a_frame_that_was_cut_short_need_not_reach_its_final_state():
    data = buffer("data", lifetime="persistent", final=Final(family=1))
    document = graph([data], a=use("data", COPY_IN), b=use("data", COPY_IN))
    planned = plan(packet("gfx0", "a", signal=1), packet("comp0", "b", waits=[WAIT], signal=1), repeat=Repeat(1))
    assert told(document, planned, Receipt((FIRST,))) == []


def test_flaws_of_later_frames_have_their_own_place():
    later = packet("gfx0", "a"), packet("copy0", "b", "b", signal=Signal(1, ("COMPUTE_SHADER",)))
    assert told(IDLE, plan(packet("gfx0", "a", "b"), repeat=Repeat(1, later))) == [
        ("plan.repeated", "'b' runs twice in the later frames", "$.repeat.packets[1].commands[1]"),
        (
            "queue.stage",
            "a signal names the stage COMPUTE_SHADER, which the queue 'copy0' does not have",
            "$.repeat.packets[1]",
        ),
    ]


@pytest.mark.parametrize(("count", "ending"), [(5, "'t4'"), (6, "'t4' and 1 more")])
def test_five_missing_tasks_are_named(count, ending):
    ((_, message, _),) = told(Graph((), tuple(Task(f"t{n}") for n in range(count))), on_one_queue())
    assert message == f"the plan never runs 't0', 't1', 't2', 't3', {ending}"


@pytest.mark.parametrize("length", [6, 7])
def test_six_packets_of_a_deadlock_are_named(length):
    queues = tuple(replace(QUEUES[0], id=f"q{n}") for n in range(length))
    ring = (packet(f"q{n}", waits=[Wait(f"q{(n + 1) % length}", 1)], signal=1) for n in range(length))
    ((_, message, _),) = told(Graph((), ()), replace(plan(*ring), queues=queues))
    assert (message.count(" on 'q"), "..." in message) == (6, length > 6)


def test_waiving_a_stuck_wait_by_its_name_uncovers_the_race_behind_it():
    race = graph([buffer("data")], write=use("data", COPY_IN), read=use("data", LOAD))
    stuck = plan(packet("gfx0", "write", "read", waits=[Wait("comp0", 5)]))
    (found,) = check(race, stuck).violations
    assert [rule for rule, _, _ in told(race, stuck, waivers=Waivers([Waiver(found.name, "", 1)]))] == [
        "hazard.read-after-write"
    ]


def test_a_task_must_be_able_to_run_the_uses_of_its_sets():
    document = replace(graph([buffer("data")]), tasks=(Task("t", sets=("all",)),))
    document = replace(document, sets=(ResourceSet("all", (use("data", LOAD),)),))
    text = "'t' works in COMPUTE_SHADER on 'data', for which 'copy0' has no command"
    assert told(document, plan(packet("copy0", "t"))) == [("queue.capability", text, "$.packets[0].commands[0]")]


def test_a_device_task_does_not_run_on_the_host():
    document = graph([buffer("data")], fill=use("data", COPY_IN))
    assert told(document, plan(packet("host", "fill"))) == [
        ("queue.capability", "'fill' is not a task for the host", "$.packets[0].commands[0]")
    ]


@pytest.mark.parametrize(
    ("first", "second", "depends"), [(COPY_IN, LOAD, True), (LOAD, COPY_IN, True), (LOAD, LOAD, False)]
)
def test_a_task_that_ran_needs_the_earlier_ones_that_it_conflicts_with(first, second, depends):
    document = graph([buffer("data")], a=use("data", first), b=use("data", second))
    planned = plan(packet("gfx0", "a"), packet("gfx0", barrier(None, first, second), "b"))
    receipt = Receipt((replace(FIRST, accepted=False), replace(FIRST, packet=1)))
    assert (
        told(document, planned, receipt)
        == [("receipt.dependency", "'b' is accepted, but it depends on 'a', which never is", None)] * depends
    )


@pytest.mark.parametrize(("value", "rules"), [(2, []), (1, ["order.completion"])])
def test_completions_may_be_declared_in_any_order(value, rules):
    completions = Completion("late", "copy0", 2), Completion("other", "comp0", 1), Completion("early", "copy0", 1)
    document = Graph((), (Task("a", awaits=("early", "late")),), completions=completions)
    planned = plan(packet("gfx0", "a", waits=[Wait("copy0", value, outside=True)]))
    assert [rule for rule, _, _ in told(document, planned)] == rules


def test_the_barriers_of_a_recovery_packet_are_checked():
    mend = packet("copy0", barrier("data", LOAD, COPY_IN), join=True)
    found = told(graph([buffer("data")]), plan(recovery=(mend,)))
    assert [(rule, place) for rule, _, place in found] == [("queue.stage", "$.recovery[0].commands[0].barriers[0]")]


@pytest.mark.parametrize("in_flight", [1, 2])
def test_the_frames_of_a_run_overlap_only_as_far_as_the_plan_allows(in_flight):
    """The run has no wait for the frame before, and needs none if the host waits for it."""
    data = buffer("data", lifetime="persistent", sharing="concurrent")
    document = graph([data], a=use("data", COPY_IN), b=use("data", LOAD))
    back = Wait("comp0", 1, frames_ago=1)
    packets = packet("gfx0", "a", waits=[back], signal=1), packet("comp0", "b", waits=[WAIT], signal=1)
    again = Submission(0, True, Counts(1, 0, 0, 0, 1), frame=1)
    receipt = Receipt((FIRST, SECOND, again, replace(SECOND, frame=1)))
    assert broken_rules(document, plan(*packets, repeat=Repeat(in_flight)), receipt) == ["receipt.unsafe"] * (
        in_flight - 1
    )


@pytest.mark.parametrize("frames_ago", [0, 1])
def test_a_wait_for_the_frame_before_is_no_join(frames_ago):
    joining = plan(packet("gfx0", "a", signal=1), packet("comp0", "b", join=True), repeat=Repeat(2))
    late = replace(SECOND, frame=1, waits=(replace(WAIT, frames_ago=frames_ago),))
    receipt = Receipt((FIRST, SECOND, replace(FIRST, frame=1), late))
    assert broken_rules(IDLE, joining, receipt) == ["receipt.join"] * frames_ago


@pytest.mark.parametrize("families", [(None, None), (0, 1)])
def test_equal_layouts_are_checked_only_in_a_transfer(families):
    entry = barrier("picture", old="DEPTH_ATTACHMENT_OPTIMAL", new="DEPTH_ATTACHMENT_OPTIMAL", families=families)
    broken = broken_rules(Graph((image("picture"),), ()), on_one_queue(entry))
    assert ("barrier.layout" in broken) == (families == (0, 1))


def test_a_signal_loses_only_the_stage_that_its_queue_lacks():
    planned = plan(packet("copy0", "a", signal=Signal(1, ("COPY", "COMPUTE_SHADER"))))
    (found,) = check(Graph((), (Task("a", queue="copy0"),)), planned).violations
    assert [(edit.action, edit.signal) for edit in found.fix.edits] == [("set_signal", Signal(1, ("COPY",)))]


def test_a_packet_of_the_later_frames_is_moved_among_those():
    document = graph([buffer("data")], a=use("data", COPY_IN), b=use("data", LOAD))
    first, second = packet("gfx0", "a"), packet("gfx0", barrier(None, COPY_IN, LOAD), "b")
    (found,) = check(document, plan(first, second, repeat=Repeat(1, (second, first)))).violations
    assert "$.repeat.packets[0]" in found.fix.text and "$.repeat.packets[1]" in found.fix.text, found.fix.text


def test_a_run_that_lacks_a_barriers_packet_gets_a_fix_that_is_not_tried():
    document = graph([buffer("data")], a=use("data", COPY_IN), b=use("data", LOAD))
    planned = plan(packet("gfx0", "a"), packet("gfx0", barrier(None, COPY_IN, LOAD)), packet("gfx0", "b"))
    receipt = Receipt((FIRST, replace(FIRST, packet=1, accepted=False), replace(FIRST, packet=2)))
    (found,) = check(document, planned, receipt).violations
    assert (found.rule, found.fix.edits, found.fix.tried) == ("receipt.unsafe", (), False)

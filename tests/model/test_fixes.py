"""A fix is the smallest change at the cause, and says whether it was tried."""

import random
from collections import Counter
from itertools import islice

import pytest
from msgspec.structs import replace

from benchmarks.fixes import excess, of_the_reference, of_the_second_planner, wrong_mutants
from syncproof_model.documents import (
    Graph,
    Placement,
    Plan,
    Queue,
    Repeat,
    Signal,
    SwapchainOperation,
    Task,
    Wait,
    resolve_graph,
)
from syncproof_model.fast import broken_rules, check
from syncproof_model.fast.advice import mending
from tests.conform.conftest import syncproof
from tests.explain.scenes import save
from tests.model.plans import (
    ALL,
    COPY_IN,
    LOAD,
    SAMPLE,
    STORE,
    barrier,
    buffer,
    graph,
    image,
    on_one_queue,
    packet,
    plan,
    use,
)
from tests.model.test_findings import fixed

__all__ = ["syncproof"]

BLIT_IN, BLIT_OUT = "BLIT/TRANSFER_WRITE", "BLIT/TRANSFER_READ"
DRAW = "COLOR_ATTACHMENT_OUTPUT/COLOR_ATTACHMENT_WRITE"
PAIR = graph([buffer("b", sharing="concurrent"), buffer("c")], write=use("b", STORE), read=use("b", LOAD))
NEEDED = barrier("b", STORE, LOAD)
ONE_QUEUE = on_one_queue("write", NEEDED, "read")


def two_queues(wait=Wait("gfx0", 1), signal=1):  # noqa: B008
    return plan(packet("gfx0", "write", signal=signal), packet("comp0", "read", waits=[wait]))


def mended(tasks, wrong):
    """The plan with all fixes, and the lines of the first."""
    verdict = check(tasks, wrong)
    assert all(found.fix.tried and "None" not in found.fix.text for found in verdict.violations)
    right = fixed(wrong, verdict)
    assert broken_rules(tasks, right) == []
    return right, verdict.violations[0].fix.text.split("\n")


@pytest.mark.parametrize("source", [of_the_reference, of_the_second_planner])
def test_most_single_mutations_are_undone(source):
    """A few seeds, and so a loose bound. `benchmarks.fixes` has the figure."""
    outcomes = Counter(mutant.outcome() for mutant in islice(wrong_mutants(source, 5000), 60))
    assert outcomes["no wider"] >= 48 and outcomes["still wrong"] <= 3, outcomes


@pytest.mark.parametrize(
    ("original", "wider"),
    [
        (ONE_QUEUE, on_one_queue("write", barrier("b", STORE, ALL), "read")),
        (ONE_QUEUE, on_one_queue("write", barrier(None, STORE, LOAD), "read")),
        (ONE_QUEUE, on_one_queue("write", NEEDED, NEEDED, "read")),
        (ONE_QUEUE, two_queues()),
        (on_one_queue("write", replace(NEEDED, bytes=(0, 512)), "read"), ONE_QUEUE),
        (two_queues(Wait("gfx0", 1, ("COMPUTE_SHADER",))), two_queues()),
        (two_queues(signal=Signal(1, ("COMPUTE_SHADER",))), two_queues()),
    ],
)
def test_the_benchmark_sees_what_is_wider(original, wider):
    resolved = resolve_graph(PAIR)
    assert excess(resolved, wider, original) and not excess(resolved, original, original)


@pytest.mark.parametrize(
    ("wrong", "right", "line"),
    [
        (on_one_queue("write", replace(NEEDED, resource="c"), "read"), ONE_QUEUE, "  buffer = 'b'"),
        (on_one_queue("write", replace(NEEDED, bytes=(0, 512)), "read"), ONE_QUEUE, "  size = VK_WHOLE_SIZE"),
        (on_one_queue("write", replace(NEEDED, bytes=(0, 2048)), "read"), ONE_QUEUE, "  size = VK_WHOLE_SIZE"),
        (
            on_one_queue("write", barrier("b", COPY_IN, LOAD), "read"),
            ONE_QUEUE,
            "  srcStageMask = VK_PIPELINE_STAGE_2_COMP",
        ),
        (on_one_queue(NEEDED, "write", "read"), ONE_QUEUE, "Move $.packets[0].commands[0].barriers[0] to a call"),
        (on_one_queue("read", NEEDED, "write"), ONE_QUEUE, "Swap "),
        (on_one_queue("write", NEEDED), ONE_QUEUE, "Run 'read' at the end of $.packets[0]"),
        (on_one_queue("write", NEEDED, "read", "write"), ONE_QUEUE, "Remove $.packets[0].commands[3]."),
        (two_queues(Wait("gfx0", 7)), two_queues(), "  value = 1"),
        (two_queues(Wait("copy0", 1)), two_queues(), "  semaphore = that of 'gfx0'"),
        (two_queues(signal=None), two_queues(), "Give $.packets[0] a signal"),
        (two_queues(Wait("gfx0", 1, ("COPY",))), two_queues(Wait("gfx0", 1, ("COMPUTE_SHADER",))), "  stageMask = "),
        (plan(packet("copy0", "write", NEEDED, "read")), ONE_QUEUE, "Submit $.packets[0] to 'gfx0'."),
    ],
)
def test_what_was_nearly_right_is_mended(wrong, right, line):
    result, lines = mended(PAIR, wrong)
    assert result == right
    assert any(each.startswith(line) for each in lines), lines


def test_a_barrier_on_the_wrong_mip_gets_the_right_one():
    blits = {f"blit {n}": [use("tex", BLIT_OUT, mips=(n - 1, 1)), use("tex", BLIT_IN, mips=(n, 1))] for n in (1, 2)}
    tasks = graph([image("tex", mips=3)], upload=use("tex", BLIT_IN, mips=(0, 1)), **blits)
    start = barrier("tex", "", BLIT_IN, "UNDEFINED", "TRANSFER_DST_OPTIMAL")
    first = barrier("tex", BLIT_IN, BLIT_OUT, "TRANSFER_DST_OPTIMAL", "TRANSFER_SRC_OPTIMAL", mips=(0, 1))
    _, lines = mended(tasks, on_one_queue(start, "upload", first, "blit 1", first, "blit 2"))
    assert lines[1:] == ["  subresourceRange.baseMipLevel = 1"]


def test_mip_chains_with_no_barriers_at_all_are_mended():
    tasks = {}
    for layer in range(8):
        tasks[f"upload {layer}"] = use("tex", COPY_IN, mips=(0, 1), layers=(layer, 1))
        for mip in range(1, 7):
            ends = (BLIT_OUT, mip - 1), (BLIT_IN, mip)
            tasks[f"blit {layer} {mip}"] = [use("tex", how, mips=(n, 1), layers=(layer, 1)) for how, n in ends]
    mended(graph([image("tex", mips=7, layers=8)], **tasks), on_one_queue(*tasks))


def test_a_transition_is_chained_to_the_acquire_and_the_wait_stays_narrow():
    tasks = graph([image("back", lifetime="swapchain")], draw=use("back", DRAW))
    start = barrier("back", "TOP_OF_PIPE", DRAW, "UNDEFINED", "COLOR_ATTACHMENT_OPTIMAL")
    end = barrier("back", DRAW, "", "COLOR_ATTACHMENT_OPTIMAL", "PRESENT_SRC")
    acquire, present = SwapchainOperation("back", ("COLOR_ATTACHMENT_OUTPUT",)), SwapchainOperation("back")
    _, lines = mended(tasks, plan(packet("gfx0", start, "draw", end, acquires=(acquire,), presents=(present,))))
    assert lines[1:] == ["  srcStageMask = VK_PIPELINE_STAGE_2_COLOR_ATTACHMENT_OUTPUT_BIT"]


def test_families_that_go_are_spelt_as_vulkan_does():
    tasks = graph([buffer("b")], write=use("b", STORE), read=use("b", LOAD))
    _, lines = mended(tasks, on_one_queue("write", replace(NEEDED, src_family=1, dst_family=2), "read"))
    assert lines[1:] == [f"  {side}QueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED" for side in ("src", "dst")]


def test_a_live_overlap_comes_before_its_symptoms():
    resources = [buffer("history", lifetime="persistent"), buffer("scratch")]
    tasks = graph(resources, update=use("history", STORE), both=[use("history", LOAD), use("scratch", STORE)])
    memory = Placement("history", 0, 0, 1024), Placement("scratch", 0, 0, 1024)
    wrong = on_one_queue("update", barrier(None, STORE, LOAD), "both", memory=memory)
    assert [found.rule for found in check(tasks, wrong).violations] == ["alias.live"]
    assert mended(tasks, wrong)[1][0] == "In $.memory[1], give 'scratch' memory of its own:"


@pytest.mark.parametrize("waits", [[], [Wait("gfx0", 1)]])
def test_work_stays_on_its_queue_where_a_transfer_is_missing(waits):
    tasks = graph([buffer("b")], write=use("b", STORE), read=use("b", LOAD))
    right, _ = mended(tasks, plan(packet("gfx0", "write", signal=1), packet("comp0", "read", waits=waits)))
    assert [(each.queue, len(each.commands), len(each.waits)) for each in right.packets] == [
        ("gfx0", 2, 0),
        ("comp0", 2, 1),
    ]


def test_a_race_between_frames_gets_a_wait_and_the_signal_for_it():
    right, lines = mended(PAIR, replace(two_queues(), repeat=Repeat(2)))
    assert right.packets[0].waits == (Wait("comp0", 1, frames_ago=1),)
    assert "  semaphore = that of 'comp0', 1 frame ago" in lines


def test_later_frames_get_packets_of_their_own_where_they_must_differ():
    tasks = graph([image("tex", lifetime="persistent")], upload=use("tex", COPY_IN), draw=use("tex", SAMPLE))
    tasks = replace(tasks, tasks=(replace(tasks.tasks[0], once=True), tasks.tasks[1]))
    start, ready = barrier("tex", "", COPY_IN, "UNDEFINED", "GENERAL"), barrier("tex", COPY_IN, SAMPLE)
    right, _ = mended(tasks, on_one_queue(start, "upload", ready, "draw", repeat=Repeat(2)))
    assert [command.task for each in right.repeat.packets for command in each.commands if command.task] == ["draw"]


def crossing(count, seed):
    """Passes that read recent results, on four families, with one packet for each queue and nothing else."""
    rng = random.Random(seed)
    queues = tuple(Queue(f"q{n}", n, ("graphics", "compute", "transfer")) for n in range(4))
    resources = tuple((image if n % 2 else buffer)(f"r{n}") for n in range(count))
    reads = [[use(f"r{other}", LOAD) for other in rng.sample(range(n), min(n, 3))] for n in range(count)]
    tasks = tuple(Task(f"p{n}", (*reads[n], use(f"r{n}", STORE)), queue=rng.choice(queues).id) for n in range(count))
    packets = tuple(packet(queue.id, *(task.id for task in tasks if task.queue == queue.id)) for queue in queues)
    return Graph(resources, tasks), Plan(queues, packets)


@pytest.mark.parametrize("seed", range(3))
def test_packets_that_need_each_other_are_cut(seed):
    tasks, wrong = crossing(30, seed)
    assert len(mended(tasks, wrong)[0].packets) > 4


def test_untried_fixes_say_so_and_make_no_deadlock(monkeypatch, syncproof):
    monkeypatch.setattr(mending, "_BUDGET", 0)
    monkeypatch.setattr(mending, "_FEW_FINDINGS", 0)
    tasks, wrong = crossing(30, 0)
    verdict = check(tasks, wrong)
    assert any(found.fix.edits for found in verdict.violations)
    assert not any(found.fix.tried for found in verdict.violations)
    assert "timeline.cycle" not in broken_rules(tasks, fixed(wrong, verdict))
    save(graph=PAIR, plan=on_one_queue("write", "read"))
    assert "           (not tried)\n" in syncproof("check", "graph", "plan").out
    assert '"tried":false' in syncproof("check", "graph", "plan", "--json").out.replace(" ", "")


@pytest.mark.parametrize("stage", ["BOTTOM_OF_PIPE", "ALL_COMMANDS"])
def test_an_untried_wait_leaves_a_signal_alone_that_follows_all_commands(monkeypatch, stage):
    monkeypatch.setattr(mending, "_BUDGET", 0)
    monkeypatch.setattr(mending, "_FEW_FINDINGS", 0)
    wrong = plan(packet("gfx0", "first", signal=Signal(1, (stage,))), packet("comp0", "second"))
    (found,) = check(Graph((), (Task("first"), Task("second", after=("first",)))), wrong).violations
    assert [(edit.action, edit.wait) for edit in found.fix.edits] == [("set_wait", Wait("gfx0", 1))]


@pytest.mark.parametrize("families", [(0, 1), (1, 2), (None, 1)])
def test_families_that_make_no_transfer_go_where_they_exclude_the_host(families):
    shown = barrier("b", STORE, "HOST/HOST_READ")
    wrong = on_one_queue("write", NEEDED, "read", replace(shown, src_family=families[0], dst_family=families[1]))
    assert broken_rules(PAIR, wrong) == ["barrier.host-stage"]
    assert mended(PAIR, wrong)[0] == on_one_queue("write", NEEDED, "read", shown)


@pytest.mark.parametrize("others", [0, 1])
def test_a_finding_that_comes_back_after_its_cause_was_absorbed_is_still_reported(monkeypatch, others):
    """One fix may hide a finding that a later fix uncovers. Here the first is made to absorb all but `others`."""

    def absorb(self, cause):
        for other in self._causes[1 + others :] if cause is self._causes[0] else ():
            cause.consequences, other.findings = cause.consequences + other.findings, []

    names = ["a", "b", "c"]
    uses = {f"{verb} {name}": use(name, how) for name in names for verb, how in (("write", STORE), ("read", LOAD))}
    tasks, wrong = graph(map(buffer, names), **uses), on_one_queue(*uses)
    monkeypatch.setattr(mending.Mending, "_mend", absorb)
    verdict = check(tasks, wrong)
    assert len(verdict.violations) == 1 + others
    assert broken_rules(tasks, fixed(wrong, verdict)) == []

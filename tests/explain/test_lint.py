"""Each kind of advice on a small plan, beside a near twin that must get none."""

from collections import Counter
from pathlib import Path

import pytest
from msgspec.structs import replace

from benchmarks.lint import with_full_barriers
from syncproof.compiler import compile_graph
from syncproof_model.documents import (
    TOPOLOGIES,
    Completion,
    Final,
    Graph,
    Initial,
    Part,
    Plan,
    Release,
    Repeat,
    Resource,
    ResourceSet,
    Task,
    Wait,
    read,
    resolve_graph,
)
from syncproof_model.fast import check
from syncproof_model.lint import _accepted, chains, lint, rereads
from syncproof_model.lint.sites import Site
from syncproof_tools.cli import lint as lint_command
from tests.explain.scenes import CHAIN, chain_plan, save
from tests.model.plans import (
    ALL,
    COPY_IN,
    COPY_OUT,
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

WRITE_READ = graph([buffer("a")], write=use("a", STORE), read=use("a", LOAD))
EXACT = barrier("a", STORE, LOAD)


def advice_of(kind, *documents):
    return [advice for advice in lint(*documents).advice if advice.kind == kind]


def edits(advice):
    return {edit.place: edit.by for edit in advice.edits}


def test_an_exact_plan_gets_no_advice():
    exact = on_one_queue("write", EXACT, "read")
    assert lint(WRITE_READ, exact) == ([], exact)


def test_a_wrong_plan_is_refused():
    with pytest.raises(ValueError, match=r"breaks hazard\.read-after-write"):
        lint(WRITE_READ, on_one_queue("write", "read"))


def test_of_two_barriers_that_would_each_do_only_the_broader_goes():
    advice, lean = lint(WRITE_READ, on_one_queue("write", EXACT, barrier(None, ALL, ALL), "read"))
    assert [(item.kind, edits(item)) for item in advice] == [
        ("needless-barrier", {"$.packets[0].commands[2].barriers[0]": None})
    ]
    assert lean == on_one_queue("write", EXACT, "read")


def test_both_halves_of_a_chain_stay():
    split = on_one_queue("write", barrier("a", STORE, "COMPUTE_SHADER"), barrier("a", "COMPUTE_SHADER", LOAD), "read")
    assert lint(WRITE_READ, split).advice == []


def test_a_full_barrier_narrows_to_what_it_joins():
    (advice,), lean = lint(WRITE_READ, on_one_queue("write", barrier("a", ALL, ALL), "read"))
    assert lean == on_one_queue("write", EXACT, "read")
    assert "src_stages from ALL_COMMANDS to COMPUTE_SHADER" in advice.message


def test_a_write_after_a_read_keeps_only_the_stages():
    read_write = graph([buffer("a", lifetime="imported")], read=use("a", LOAD), write=use("a", COPY_IN))
    lean = lint(read_write, on_one_queue("read", barrier("a", LOAD, COPY_IN), "write")).plan
    assert lean == on_one_queue("read", barrier("a", "COMPUTE_SHADER", "COPY"), "write")


def test_a_barrier_that_orders_another_resource_stays():
    both = graph([buffer("a", lifetime="imported"), buffer("b")], read=use("a", LOAD), write=use("a", COPY_IN))
    assert lint(both, on_one_queue("read", barrier("b", "COMPUTE_SHADER", "COPY"), "write")).advice == []


def test_waits_that_are_repeated_met_at_once_or_outside_every_frame_go():
    waits = (Wait("gfx1", 1), Wait("gfx1", 1), Wait("comp0", 0), Wait("gfx1", 1, frames_ago=3))
    assert len(advice_of("needless-wait", CHAIN, chain_plan(waits=waits))) == 3
    assert lint(CHAIN, chain_plan(waits=waits)).plan.packets[1].waits == (Wait("gfx1", 1, ("COMPUTE_SHADER",)),)


def test_a_wait_that_only_an_after_needs_keeps_its_stages():
    first, second = graph([], first=[], second=[]).tasks
    ordered = replace(graph([]), tasks=(first, replace(second, after=("first",))))
    across = plan(packet("gfx1", "first", signal=1), packet("gfx0", "second", waits=[Wait("gfx1", 1)]))
    assert lint(ordered, across).advice == []


def test_a_barrier_that_only_the_next_frame_needs_stays():
    commands = barrier("a", "COMPUTE_SHADER", "COMPUTE_SHADER"), "write", EXACT, "read"
    assert len(advice_of("needless-barrier", WRITE_READ, on_one_queue(*commands))) == 1
    commands = barrier("a", STORE, STORE), *commands[1:]
    assert advice_of("needless-barrier", WRITE_READ, on_one_queue(*commands, repeat=Repeat(2))) == []
    assert len(advice_of("needless-barrier", WRITE_READ, on_one_queue(*commands, repeat=Repeat(1)))) == 1


def handed_over(resource, target, **layouts):
    return plan(
        packet("gfx0", *[barrier(resource, "", STORE, "UNDEFINED", "GENERAL")] * bool(layouts), "write",
               barrier(resource, STORE, "", families=(0, 1), **layouts), signal=1),
        packet("comp0", barrier(resource, "", target, families=(0, 1), **layouts), "next", waits=[Wait("gfx0", 1)]),
    )  # fmt: skip


@pytest.mark.parametrize(
    ("second", "needless"), [(use("a", LOAD), 0), (use("a", STORE), 1), (use("a", STORE, partial=True), 0)]
)
def test_a_transfer_goes_when_nothing_needs_its_contents(second, needless):
    both = graph([buffer("a")], write=use("a", STORE), next=second)
    found = advice_of("needless-transfer", both, handed_over("a", ALL))
    assert [list(edits(advice).values()) for advice in found] == [[None, None]] * needless


def test_a_transfer_that_goes_leaves_its_transition():
    both = graph([image("i")], write=use("i", STORE), next=use("i", COPY_IN, layout="TRANSFER_DST_OPTIMAL"))
    (advice,) = advice_of(
        "needless-transfer", both, handed_over("i", COPY_IN, old="GENERAL", new="TRANSFER_DST_OPTIMAL")
    )
    assert list(edits(advice).values()) == [None, barrier("i", "", COPY_IN, "UNDEFINED", "TRANSFER_DST_OPTIMAL")]


def test_a_transfer_there_and_back_goes_whole():
    there, back = barrier("a", STORE, "", families=(0, 1)), barrier("a", "ALL_COMMANDS", LOAD, families=(1, 0))
    trip = plan(
        packet("gfx0", "write", there, signal=1),
        packet("comp0", there, back, waits=[Wait("gfx0", 1)], signal=1),
        packet("gfx0", back, "read", waits=[Wait("comp0", 1)]),
    )
    (advice,) = advice_of("needless-transfer", WRITE_READ, trip)
    assert list(edits(advice).values()) == [None] * 4


def test_the_acquire_of_an_outside_release_stays():
    start = Initial(family=1, parts=(Part(completion="done", release=Release(0)),))
    imported = graph([buffer("a", lifetime="imported", initial=start)], write=use("a", STORE))
    imported = replace(imported, completions=(Completion("done", "comp0", 1),))
    acquire = barrier("a", "", STORE, families=(1, 0))
    assert lint(imported, plan(packet("gfx0", acquire, "write", waits=[Wait("comp0", 1, outside=True)]))).advice == []


@pytest.mark.parametrize(
    ("moves", "final", "why"),
    [
        ([("GENERAL", "TRANSFER_SRC_OPTIMAL")], None, ["nothing uses that layout"]),
        ([("GENERAL", "TRANSFER_SRC_OPTIMAL")], Final("TRANSFER_SRC_OPTIMAL"), []),
        ([("UNDEFINED", "GENERAL")], None, ["in that layout already"]),
        ([("GENERAL", "TRANSFER_SRC_OPTIMAL"), ("TRANSFER_SRC_OPTIMAL", "GENERAL")], Final("GENERAL"), ["undoes it"]),
    ],
)
def test_a_transition_goes_when_it_serves_nobody(moves, final, why):
    written = graph([image("i", final=final)], write=use("i", STORE))
    transitions = [barrier("i", ALL, ALL, old, new) for old, new in moves]
    commands = barrier("i", "", STORE, "UNDEFINED", "GENERAL"), "write", *transitions
    found = advice_of("needless-transition", written, on_one_queue(*commands))
    assert len(found) == len(why)
    assert all(words in advice.message for words, advice in zip(why, found, strict=True))


def test_a_proposal_that_the_engine_rejects_is_dropped_and_the_rest_are_kept():
    padded = on_one_queue("write", [barrier(), barrier(), EXACT, barrier(), barrier()], "read")
    removals = [(Site("$.packets", 0, 1, position), None) for position in range(5)]
    assert sorted(_accepted(resolve_graph(WRITE_READ), padded, removals, dict)) == removals[:2] + removals[3:]


def dataflow(resource, **tasks):
    full = barrier(None, ALL, ALL)
    start = [barrier(resource.id, "", ALL, "UNDEFINED", "GENERAL")] * bool(resource.format)
    found = lint(graph([resource], **tasks), on_one_queue(*start, *(c for task in tasks for c in (task, full)))).advice
    return [advice.message for advice in found if not advice.edits]


def test_a_read_of_what_nothing_wrote_names_the_exact_ranges():
    assert dataflow(buffer("a"), write=use("a", STORE, bytes=(16, 16)), read=use("a", LOAD)) == [
        "'read' reads 'a' bytes [0, 16] and 1 more of its ranges, which nothing wrote"
    ]
    assert dataflow(image("a", lifetime="persistent"), read=use("a", LOAD)) == ["'read' reads 'a', which nothing wrote"]


def test_a_write_that_is_overwritten_or_dies_with_the_frame_is_unread():
    assert dataflow(buffer("a"), first=use("a", STORE), second=use("a", COPY_IN)) == [
        "'first' writes 'a', which nothing reads",
        "'second' writes 'a', which nothing reads",
    ]


@pytest.mark.parametrize(
    ("resource", "tasks"),
    [
        (buffer("a", lifetime="imported"), {"read": use("a", LOAD)}),
        (image("a", lifetime="persistent"), {"read": use("a", LOAD), "write": use("a", STORE)}),
        (buffer("a", lifetime="double_buffered"), {"read": use("a", LOAD, previous=True), "write": use("a", STORE)}),
        (buffer("a", final=Final()), {"write": use("a", STORE)}),
        (buffer("a"), {"all": use("a", STORE), "some": use("a", STORE, partial=True), "read": use("a", LOAD)}),
        (buffer("a"), {"write": use("a", STORE), "read": use("a", LOAD, bytes=(0, 4))}),
        (buffer("a"), {"scratch": [use("a", COPY_OUT), use("a", STORE)]}),
        (Resource("a", "domain"), {"read": use("a", LOAD), "write": use("a", STORE)}),
        (
            image("a", "D32_SFLOAT", final=Final()),
            {"draw": use("a", "LATE_FRAGMENT_TESTS/DEPTH_STENCIL_ATTACHMENT_READ|DEPTH_STENCIL_ATTACHMENT_WRITE")},
        ),
    ],
)
def test_data_that_does_flow_gets_no_advice(resource, tasks):
    assert dataflow(resource, **tasks) == []


def test_the_command_prints_advice_and_costs_and_writes_a_right_plan(syncproof):
    save(graph=CHAIN, plan=chain_plan([barrier("blurred", STORE, LOAD), barrier("spare", ALL, ALL)]))
    ran = syncproof("lint", "graph", "plan", "-o", "lean")
    assert ran.status == 0
    assert "needless-barrier: the barrier on 'spare' can go\n  at $.packets[1].commands[1].barriers[1]" in ran.out
    assert ran.out.splitlines()[-6].split() == ["this", "plan", "with", "advice", "reference", "lower", "bound"]
    assert check(CHAIN, read("lean", Plan)).ok

    report = syncproof("lint", "graph", "plan", "--json").report
    assert report["ok"]
    assert {advice["kind"] for advice in report["advice"]} == {"needless-barrier", "wide-mask", "unread-write"}
    assert [report["cost"][name]["barrier_entries"] for name in ("plan", "linted")] == [2, 1]
    assert report["cost"]["lower_bound"]["makespan"] == 3


def test_the_lower_bounds_are_reached_where_they_can_be(syncproof):
    exact = on_one_queue("write", EXACT, "read")
    save(graph=WRITE_READ, plan=replace(exact, queues=exact.queues[:1]))
    cost = syncproof("lint", "graph", "plan", "--json").report["cost"]
    assert cost["lower_bound"] == {"makespan": 2, "waits": 0, "barrier_calls": 1, "barrier_entries": 1, "memory": 1024}
    pins = zip(CHAIN.tasks, ("gfx1", "gfx0", "gfx0", None), strict=True)
    save(graph=replace(CHAIN, tasks=tuple(replace(task, queue=pin) for task, pin in pins)), plan=chain_plan())
    assert syncproof("lint", "graph", "plan", "--json").report["cost"]["lower_bound"]["waits"] == 1


def test_the_command_keeps_standard_output_for_the_plan(syncproof):
    save(graph=CHAIN, plan=chain_plan())
    ran = syncproof("lint", "graph", "plan", "-o", "-")
    assert ran.report["format"] == "syncproof.plan/1"
    assert "The plan is right" in ran.err
    assert syncproof("lint", "graph", "plan", "-o", "-", "--json").status == 2


def test_the_command_writes_nothing_for_a_wrong_plan(syncproof):
    save(graph=CHAIN, plan=chain_plan(waits=()))
    ran = syncproof("lint", "graph", "plan", "-o", "lean")
    assert (ran.status, ran.out.partition(":")[0]) == (1, "hazard.read-after-write")
    assert not Path("lean").exists()
    assert syncproof("lint", "graph", "plan", "--json").report["ok"] is False


@pytest.mark.parametrize("is_needed", [False, True])
def test_families_on_a_concurrent_resource_are_no_transfer(is_needed):
    shared = replace(WRITE_READ, resources=(replace(buffer("a"), sharing="concurrent"),))
    entry = replace(EXACT, src_family=0, dst_family=1)
    commands = ("write", entry, "read") if is_needed else ("write", EXACT, "read", entry)
    advice = lint(shared, on_one_queue(*commands)).advice
    assert [item.kind for item in advice] == ["needless-barrier"] * (not is_needed)


@pytest.mark.parametrize("all_stages", [False, True])
def test_only_with_all_stages_does_the_other_mask_of_a_transfer_narrow(all_stages):
    everything = ("ALL_COMMANDS",)
    half = replace(EXACT, src_family=0, dst_family=1, all_stages=all_stages)
    release, acquire = replace(half, dst_stages=everything), replace(half, src_stages=everything)
    given = plan(packet("gfx0", "write", release, signal=1), packet("comp0", acquire, "read", waits=[Wait("gfx0", 1)]))
    advice, lean = lint(WRITE_READ, replace(given, features=("maintenance8",)))
    assert check(WRITE_READ, lean).ok
    assert any("dst_stages from ALL_COMMANDS" in item.message for item in advice) == all_stages


def streamed(layers):
    """Each layer of an array is uploaded, and after every eighth a draw samples them all, and a table of textures."""
    ready = {"lifetime": "imported", "initial": Initial(layout="SHADER_READ_ONLY_OPTIMAL")}
    textures = [image(f"tex{n}", **ready) for n in range(70)]
    tasks = []
    for n in range(layers):
        tasks.append(Task(f"up{n}", (use("array", COPY_IN, layers=(n, 1)), use(f"tex{n % 70}", COPY_IN))))
        tasks += [Task(f"draw{n}", (use("array", SAMPLE),), sets=("table",))] * (n % 8 == 7)
    table = ResourceSet("table", tuple(use(each.id, SAMPLE) for each in textures))
    made = Graph((image("array", layers=layers, **ready), *textures), tuple(tasks), sets=(table,))
    return made, with_full_barriers(compile_graph(made, TOPOLOGIES["single"]))


def test_the_shortcuts_for_wide_reads_and_large_calls_change_no_advice(monkeypatch):
    made, right = streamed(96)
    quick = lint(made, right)
    monkeypatch.setattr(rereads, "_MANY", 10**6)
    monkeypatch.setattr(chains, "_MANY", 10**6)
    assert quick.advice and Counter(item.kind for item in quick.advice) == Counter(
        i.kind for i in lint(made, right).advice
    )
    assert check(made, quick.plan).ok


def test_lint_says_when_it_has_stopped_early(syncproof, monkeypatch):
    monkeypatch.setattr(lint_command, "_EFFORT", 100)
    made, right = streamed(16)
    save(graph=made, plan=right)
    assert "Lint stopped before the last" in syncproof("lint", "graph", "plan").out
    assert "Lint stopped" not in syncproof("lint", "graph", "plan", "--all").out

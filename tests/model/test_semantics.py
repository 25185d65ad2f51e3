"""Corners of the semantics, each held against both engines."""

import pytest

from syncproof_model import fast, smt
from syncproof_model.documents import Completion, Final, Graph, Initial, Part, Placement, Repeat, Resource, Task, Wait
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

FULL = barrier(None, ALL, ALL)
IN_GENERAL = {"lifetime": "imported", "initial": Initial("GENERAL")}


def rules(graph, plan):
    broken = fast.broken_rules(graph, plan)
    assert smt.check(graph, plan).ok == (not broken)
    return broken


@pytest.mark.parametrize(("shortfall", "expected"), [(0, []), (1, ["hazard.read-after-write"])])
def test_a_64_tib_buffer_is_exact_to_the_byte(shortfall, expected):
    size = 64 << 40
    tasks = graph([buffer("huge", size)], write=use("huge", COPY_IN), read=use("huge", LOAD, bytes=(size - 4, None)))
    assert (
        rules(tasks, on_one_queue("write", barrier("huge", COPY_IN, LOAD, bytes=(0, size - shortfall)), "read"))
        == expected
    )


@pytest.mark.parametrize(("second_source", "expected"), [("COPY", ["hazard.write-after-write"]), (COPY_IN, [])])
def test_a_skipped_transition_shields_nothing_from_the_next(second_source, expected):
    tasks = graph([image("i", **IN_GENERAL)], write=use("i", COPY_IN), read=use("i", SAMPLE))
    first = barrier("i", COPY_IN, SAMPLE, "GENERAL", "TRANSFER_SRC_OPTIMAL")
    second = barrier("i", second_source, SAMPLE, "TRANSFER_SRC_OPTIMAL", "SHADER_READ_ONLY_OPTIMAL")
    assert rules(tasks, on_one_queue("write", first, second, "read")) == expected


def test_the_implicit_order_of_transitions_does_not_carry_a_use():
    tasks = graph([image("i")], write=use("i", COPY_IN))
    first, second = (
        barrier("i", old="UNDEFINED", new="GENERAL"),
        barrier("i", "", COPY_IN, "GENERAL", "TRANSFER_DST_OPTIMAL"),
    )
    assert rules(tasks, on_one_queue(first, second, "write")) == ["hazard.write-after-write"]


def test_each_twin_must_see_the_write_before_them():
    add = use("b", STORE, concurrent=True)
    tasks = graph([buffer("b")], clear=use("b", COPY_IN), one=add, two=add)
    first = packet("gfx0", "clear", barrier("b", COPY_IN, STORE), "one", signal=1)
    assert rules(tasks, plan(first, packet("gfx1", "two"))) == ["hazard.write-after-write"]
    assert rules(tasks, plan(first, packet("gfx1", "two", waits=[Wait("gfx0", 1)]))) == []


def test_twins_may_swap_but_not_pass_an_ordinary_write():
    add = use("b", STORE, concurrent=True)
    tasks = graph([buffer("b")], one=add, two=add, plain=use("b", STORE), three=add)
    assert rules(tasks, on_one_queue("two", "one", FULL, "plain", FULL, "three")) == []
    assert rules(tasks, on_one_queue("two", FULL, "plain", FULL, "three", "one")) == ["order.reversed"]


def test_a_transition_between_two_tasks_does_not_hide_their_order():
    tasks = graph([image("i", **IN_GENERAL)], read=use("i", SAMPLE), write=use("i", COPY_IN))
    between = barrier("i", ALL, ALL, "GENERAL", "SHADER_READ_ONLY_OPTIMAL")
    assert rules(tasks, on_one_queue("write", between, "read")) == ["order.reversed"]


def many_writers_then_readers(count=40):
    writers = {f"w{n}": use("b", COPY_IN, bytes=(4 * n, 4)) for n in range(count)}
    tasks = graph([buffer("b")], **writers, r1=use("b", LOAD), r2=use("b", LOAD), last=use("b", COPY_IN, bytes=(8, 4)))
    return tasks, [*writers, barrier(None, COPY_IN, ALL)]


def test_a_repeated_wide_read_is_not_forgotten():
    tasks, start = many_writers_then_readers()
    after_reads = barrier(None, "COMPUTE_SHADER", "COPY")
    assert rules(tasks, on_one_queue(*start, "r1", "r2", after_reads, "last")) == []
    assert rules(tasks, on_one_queue(*start, "r1", after_reads, "r2", "last")) == ["hazard.write-after-read"]
    assert rules(tasks, on_one_queue(*start, "r2", FULL, "last", FULL, "r1")) == ["order.reversed"]


def test_a_repeated_wide_read_holds_back_a_release():
    tasks, start = many_writers_then_readers()
    release = barrier("b", "COPY", families=(0, 1))
    away = packet("gfx0", *start, "r1", FULL, "r2", release, signal=1)
    there = packet("comp0", barrier("b", target=COPY_IN, families=(0, 1)), "last", waits=[Wait("gfx0", 1)])
    assert rules(tasks, plan(away, there)) == ["hazard.write-after-read"]


@pytest.mark.parametrize("order", [1, -1], ids=["read first", "write first"])
def test_a_task_that_reads_widely_and_writes_is_no_mere_repeat(order):
    tasks, start = many_writers_then_readers()
    *writers, r1, r2, last = tasks.tasks
    both = Task("both", (r1.uses + last.uses)[::order])
    tasks = Graph(tasks.resources, (*writers, r1, both, r2))
    assert rules(tasks, on_one_queue(*start, "r1", FULL, "both", FULL, "r2")) == []
    assert rules(tasks, on_one_queue(*start, "r1", FULL, "both", "r2")) == ["hazard.read-after-write"]


@pytest.mark.parametrize(("target", "expected"), [("ALL_COMMANDS", []), ("COPY", ["hazard.write-after-write"])])
@pytest.mark.parametrize("layouts", [(None, None), ("GENERAL", "TRANSFER_SRC_OPTIMAL")], ids=["barrier", "transition"])
def test_all_commands_holds_back_a_later_barrier_write(layouts, target, expected):
    tasks = graph([image("i", **IN_GENERAL, final=Final(family=1, handoff=True))], write=use("i", COPY_IN))
    first = barrier("i", COPY_IN, target, *layouts)
    assert rules(tasks, on_one_queue("write", first, barrier("i", families=(0, 1)))) == expected


def test_a_group_in_a_use_stands_for_all_its_members():
    tasks = graph([buffer("b")], write=use("b", "TRANSFER/TRANSFER_WRITE"), read=use("b", "COMPUTE_SHADER/SHADER_READ"))
    assert (
        rules(
            tasks, on_one_queue("write", barrier("b", "TRANSFER/TRANSFER_WRITE", "COMPUTE_SHADER/SHADER_READ"), "read")
        )
        == []
    )
    assert rules(tasks, on_one_queue("write", barrier("b", COPY_IN, ALL), "read")) == ["hazard.read-after-write"]


def test_a_barrier_on_a_domain_is_global():
    tasks = graph([buffer("b"), Resource("d", "domain")], write=use("b", STORE), read=use("b", LOAD))
    assert rules(tasks, on_one_queue("write", barrier("d", STORE, LOAD), "read")) == []


def test_layouts_are_compared_aspect_by_aspect():
    depth = image(
        "z", "D32_SFLOAT_S8_UINT", lifetime="imported", initial=Initial("DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL")
    )
    assert (
        rules(graph([depth], t=use("z", SAMPLE, aspects=("DEPTH",), layout="READ_ONLY_OPTIMAL")), on_one_queue("t"))
        == []
    )
    assert rules(graph([depth], t=use("z", SAMPLE)), on_one_queue("t")) == ["layout.use"]


@pytest.mark.parametrize("lifetime", ["transient", "persistent"])
def test_only_contents_that_outlive_the_plan_are_needed_at_its_end(lifetime):
    tasks = graph([buffer("b", lifetime=lifetime)], write=use("b", STORE))
    released = on_one_queue("write", barrier("b", STORE, families=(0, 1)))
    assert rules(tasks, released) == ([] if lifetime == "transient" else ["ownership.not-owned"])


@pytest.mark.parametrize(("handoff", "expected"), [(True, []), (False, ["ownership.final"])])
def test_a_release_is_a_final_state_only_for_a_handoff(handoff, expected):
    tasks = graph([buffer("b", final=Final(family=1, handoff=handoff))], write=use("b", STORE))
    assert rules(tasks, on_one_queue("write", barrier("b", STORE, families=(0, 1)))) == expected


@pytest.mark.parametrize(("lifetime", "expected"), [("transient", []), ("persistent", ["ownership.not-owned"])])
def test_a_persistent_buffer_has_contents_before_it_is_written(lifetime, expected):
    tasks = graph([buffer("b", lifetime=lifetime)], one=use("b", LOAD), two=use("b", LOAD))
    assert rules(tasks, plan(packet("gfx0", "one"), packet("comp0", "two"))) == expected


def test_outside_work_overwrites_an_alias():
    streamed = Initial(parts=(Part(completion="done"),))
    resources = buffer("kept", lifetime="imported"), buffer("new", lifetime="imported", initial=streamed)
    tasks = Graph(resources, (), completions=(Completion("done", "copy0", 1),))
    assert rules(tasks, plan(memory=sharing(kept=(0, 1024), new=(0, 1024)))) == ["alias.live"]


def test_transient_memory_is_reused_by_the_next_frame():
    tasks = graph([buffer("b")], write=use("b", STORE), read=use("b", COPY_OUT))
    frame = "write", barrier("b", STORE, COPY_OUT), "read"
    assert set(rules(tasks, on_one_queue(*frame, repeat=Repeat(2)))) == {
        "hazard.write-after-read",
        "hazard.write-after-write",
    }
    assert rules(tasks, on_one_queue(barrier(None, "COPY", STORE), *frame, repeat=Repeat(2))) == []


def sharing(**spans):
    return tuple(Placement(name, 0, *span) for name, span in spans.items())


def test_buffers_alias_by_the_byte():
    tasks = graph([buffer("a"), buffer("b")], one=use("a", STORE, bytes=(0, 512)), two=use("b", STORE))
    assert rules(tasks, on_one_queue("one", "two", memory=sharing(a=(0, 1024), b=(512, 1024)))) == []
    assert rules(tasks, on_one_queue("one", "two", memory=sharing(a=(0, 1024), b=(511, 1024)))) == ["alias.hand-over"]


@pytest.mark.parametrize("named", ["a", "b"])
def test_a_barrier_on_either_alias_hands_memory_over(named):
    tasks = graph([buffer("a"), buffer("b")], one=use("a", COPY_IN), two=use("b", STORE))
    assert (
        rules(
            tasks, on_one_queue("one", barrier(named, COPY_IN, STORE), "two", memory=sharing(a=(0, 1024), b=(0, 1024)))
        )
        == []
    )


def test_an_evicted_image_still_guards_the_rest_of_its_span():
    resources = [image("i"), buffer("low"), buffer("high")]
    tasks = graph(resources, draw=use("i", STORE), one=use("low", COPY_IN), two=use("high", STORE))
    memory = sharing(i=(0, 1 << 20), low=(0, 1024), high=(1024, 1024))
    start = barrier("i", "", STORE, "UNDEFINED", "GENERAL"), "draw", barrier(None, STORE, COPY_IN), "one"
    assert rules(tasks, on_one_queue(*start, "two", memory=memory)) == ["alias.hand-over"]
    assert rules(tasks, on_one_queue(*start, barrier(None, STORE, STORE), "two", memory=memory)) == []


def test_a_task_cannot_hand_memory_over_to_itself():
    tasks = graph([buffer("a"), buffer("b")], both=[use("a", LOAD), use("b", STORE)])
    assert rules(tasks, on_one_queue("both", memory=sharing(a=(0, 1024), b=(0, 1024)))) == ["alias.hand-over"]


@pytest.mark.parametrize("lifetime", ["imported", "persistent"])
def test_a_buffer_that_outlives_the_frame_is_live_from_the_start(lifetime):
    tasks = graph([buffer("kept", lifetime=lifetime), buffer("b")], write=use("b", STORE))
    assert rules(tasks, on_one_queue("write", memory=sharing(kept=(0, 1024), b=(0, 1024)))) == ["alias.live"]


@pytest.mark.parametrize(("old", "expected"), [("GENERAL", []), ("TRANSFER_DST_OPTIMAL", ["barrier.host-stage"])])
def test_a_transition_waits_for_the_host_only_from_a_layout_that_the_host_can_use(old, expected):
    document = graph([image("i", lifetime="imported", initial=Initial(old))])
    planned = on_one_queue(barrier("i", "HOST/HOST_WRITE", LOAD, old, "TRANSFER_SRC_OPTIMAL"))
    assert rules(document, planned) == expected


@pytest.mark.parametrize(("old", "expected"), [("TRANSFER_DST_OPTIMAL", []), ("GENERAL", ["layout.old"])])
def test_mips_keep_their_own_layouts_through_a_write_of_all(old, expected):
    layouts = enumerate(("GENERAL", "TRANSFER_DST_OPTIMAL"))
    start = [barrier("a", "", COPY_IN, "UNDEFINED", layout, mips=(mip, 1)) for mip, layout in layouts]
    onward = barrier("a", COPY_IN, "", old, "TRANSFER_SRC_OPTIMAL", mips=(1, 1))
    assert rules(graph([image("a", mips=2)], fill=use("a", COPY_IN)), on_one_queue(start, "fill", onward)) == expected


SHARED = buffer("a", sharing="concurrent")


@pytest.mark.parametrize(("last", "rule"), [(LOAD, "hazard.read-after-write"), (STORE, "hazard.write-after-write")])
def test_what_one_queue_sees_another_does_not(last, rule):
    tasks = graph([SHARED], write=use("a", STORE), near=use("a", LOAD), far=use("a", last))
    shown = packet("gfx0", "write", barrier("a", STORE, ALL), "near")
    assert rule in rules(tasks, plan(shown, packet("comp0", "far")))


def test_nor_does_it_once_it_has_seen_the_write_in_another_stage():
    tasks = graph([SHARED], write=use("a", STORE), copy=use("a", COPY_OUT), load=use("a", LOAD))
    shown = packet("gfx0", "write", barrier("a", STORE, LOAD), signal=1)
    readers = packet("comp0", "copy", "load", waits=[Wait("gfx0", 1, ("COPY",))])
    assert rules(tasks, plan(shown, readers)) == ["hazard.read-after-write"]


def test_nor_does_the_queue_of_the_write_see_what_another_has():
    tasks = graph([SHARED], write=use("a", STORE), far=use("a", LOAD), near=use("a", LOAD))
    packets = packet("gfx0", "write", signal=1), packet("comp0", "far", waits=[Wait("gfx0", 1)])
    last = packet("gfx0", barrier("a", STORE, COPY_OUT), "near")
    assert rules(tasks, plan(*packets, last)) == ["hazard.read-after-write"]


@pytest.mark.parametrize("engine", [fast, smt], ids=["fast", "z3"])
@pytest.mark.parametrize("stencil", ["UNDEFINED", "TRANSFER_SRC_OPTIMAL"])
def test_a_depth_pass_asks_for_no_layout_of_the_stencil_that_it_may_rewrite(engine, stencil):
    accesses, layout = "DEPTH_STENCIL_ATTACHMENT_READ|DEPTH_STENCIL_ATTACHMENT_WRITE", "DEPTH_ATTACHMENT_OPTIMAL"
    depth = {"aspects": ("DEPTH",), "layout": layout, "clears": True}
    tests = [use("z", f"{when}_FRAGMENT_TESTS/{accesses}", **depth) for when in ("EARLY", "LATE")]
    layouts = [(aspect, new) for aspect, new in (("DEPTH", layout), ("STENCIL", stencil)) if new != "UNDEFINED"]
    opening = [barrier("z", "", ALL, "UNDEFINED", new, aspects=(aspect,)) for aspect, new in layouts]
    assert engine.check(graph([image("z", "D32_SFLOAT_S8_UINT")], draw=tests), on_one_queue(opening, "draw")).ok

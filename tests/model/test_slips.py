"""Slips that need more than one barrier or wait to show. The fix undoes each."""

import pytest
from msgspec.structs import replace

from syncproof_model.documents import (
    Completion,
    Initial,
    Part,
    Placement,
    Repeat,
    SwapchainOperation,
    Wait,
    resolve_graph,
    resolve_plan,
)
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
from tests.model.test_fixes import mended

SHARED = [buffer(name, sharing="concurrent") for name in "ab"]
PAIR = graph(SHARED, write=use("a", STORE), read=use("a", LOAD))


def signal_too_early(wrong):
    first, second = (1, None) if wrong else (None, 1)
    writer = packet("gfx0", signal=first), packet("gfx0", "write", signal=second)
    return PAIR, plan(*writer, packet("comp0", "read", waits=[Wait("gfx0", 1)]))


def relay_waits_too_low(wrong):
    relays = packet("gfx1", signal=1), packet("gfx1", waits=[Wait("gfx0", 5)], signal=2)
    reader = packet("comp0", "read", waits=[Wait("gfx1", 1 if wrong else 2)])
    return PAIR, plan(packet("gfx0", "write", signal=5), *relays, reader)


def barrier_on_the_neighbour(wrong):
    return PAIR, on_one_queue("write", barrier("b" if wrong else "a", STORE, LOAD), "read")


def transition_to_the_wrong_layout(wrong):
    document = graph([image("a")], fill=use("a", COPY_IN, layout="GENERAL"), look=use("a", SAMPLE, layout="GENERAL"))
    opening = barrier("a", "", COPY_IN, "UNDEFINED", "TRANSFER_SRC_OPTIMAL" if wrong else "GENERAL")
    return document, on_one_queue(opening, "fill", barrier("a", COPY_IN, SAMPLE), "look")


def second_swapchain_not_acquired(wrong):
    operations = tuple(map(SwapchainOperation, "ab"))
    ready = [barrier(name, ALL, ALL, "UNDEFINED", "PRESENT_SRC") for name in "ab"]
    both = packet("gfx0", ready, acquires=operations, presents=operations)
    document = graph([image(name, lifetime="swapchain") for name in "ab"])
    return document, plan(replace(both, acquires=operations[:1]) if wrong else both)


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (signal_too_early, "Move the signal of $.packets[0] to $.packets[1]."),
        (relay_waits_too_low, "value = 2"),
        (barrier_on_the_neighbour, "'a'"),
        (transition_to_the_wrong_layout, "newLayout = VK_IMAGE_LAYOUT_GENERAL"),
        (second_swapchain_not_acquired, "'b'"),
    ],
)
def test_the_fix_gives_the_plan_that_was_meant(slip, words):
    (document, wrong), (_, meant) = slip(wrong=True), slip(wrong=False)
    fixed, lines = mended(document, wrong)
    resolved = resolve_graph(document)
    assert resolve_plan(resolved, fixed) == resolve_plan(resolved, meant), lines
    assert words in " ".join(lines)


def test_one_new_entry_serves_all_that_a_task_does_with_a_resource():
    document = graph(SHARED, write=use("a", STORE), read=[use("a", LOAD), use("a", SAMPLE)])
    fixed, _ = mended(document, on_one_queue("write", "read"))
    assert [len(command.barriers or ()) for command in fixed.packets[0].commands] == [0, 1, 0]


@pytest.mark.parametrize("beyond", [{"mips": (1, 2)}, {"layers": (2, 1)}, {"aspects": ("DEPTH",)}], ids=str)
def test_a_range_that_the_image_does_not_have_is_cut_back(beyond):
    document = graph([image("a", mips=2, layers=2)], fill=use("a", COPY_IN), look=use("a", SAMPLE))
    opening = barrier("a", "", COPY_IN, "UNDEFINED", "GENERAL")
    fixed, _ = mended(document, on_one_queue(opening, "fill", barrier("a", COPY_IN, SAMPLE, **beyond), "look"))
    assert fixed == on_one_queue(opening, "fill", barrier("a", COPY_IN, SAMPLE), "look")


@pytest.mark.parametrize("queue", ["comp0", "copy0"])
def test_imports_whose_outside_work_shares_memory_get_memory_of_their_own(queue):
    imports = [
        replace(each, lifetime="imported", initial=Initial(parts=(Part(completion=each.id),))) for each in SHARED
    ]
    document = graph(imports, **{f"read {name}": use(name, LOAD) for name in "ab"})
    document = replace(document, completions=(Completion("a", "comp0", 1), Completion("b", queue, 2)))
    waits = [Wait(each.queue, each.value, outside=True) for each in document.completions]
    memory = tuple(Placement(name, 0, 0, 1024) for name in "ab")
    _, lines = mended(document, plan(packet("gfx0", "read a", "read b", waits=waits), memory=memory))
    assert lines[0].endswith("memory of its own:")


def test_the_wait_that_closes_a_cycle_is_found_among_many_for_the_frame_before():
    old = [Wait("comp0", value, frames_ago=1) for value in range(1, 10)]
    reader = packet("comp0", "read", waits=[Wait("gfx0", 1)], signal=9)
    writer = packet("gfx0", "write", waits=[*old, Wait("comp0", 9)], signal=1)
    assert mended(PAIR, plan(writer, reader, repeat=Repeat(2)))[1] == ["Remove $.packets[0].waits[9]."]


def test_resources_that_move_out_of_one_place_get_different_ones():
    document = graph(
        [buffer(name) for name in "abcd"],
        write=[use(name, STORE) for name in "abcd"],
        read=[use(name, LOAD) for name in "abcd"],
    )
    memory = tuple(Placement(name, 0, 0, 1024) for name in "abcd")
    fixed, _ = mended(document, on_one_queue("write", barrier(None, STORE, LOAD), "read", memory=memory))
    assert len({each.offset for each in fixed.memory}) == 4


@pytest.mark.parametrize("released", [(256, 512), (512, 512)], ids=str)
def test_where_both_halves_of_a_transfer_miss_the_use_the_acquire_is_matched_first(released):
    document = graph([buffer("a")], write=use("a", STORE), read=use("a", LOAD, bytes=(0, 512)))
    writer = packet("gfx0", "write", barrier("a", STORE, "", families=(0, 1), bytes=released), signal=1)
    reader = packet("comp0", barrier("a", "", LOAD, families=(0, 1), bytes=(0, 256)), "read", waits=[Wait("gfx0", 1)])
    place, offset, _ = mended(document, plan(writer, reader))[1]
    assert place.startswith("In $.packets[1].commands[0]") and offset == f"  offset = {released[0]}"


def test_contents_that_are_lost_long_before_their_read_are_kept_where_they_are_lost():
    document = graph([image("a")], fill=use("a", COPY_IN), look=use("a", SAMPLE))

    def planned(old):
        filling = barrier("a", "", COPY_IN, "UNDEFINED", "GENERAL"), "fill", barrier("a", COPY_IN, ALL, old, "GENERAL")
        between = [packet("gfx0", barrier("a", ALL, ALL)) for _ in range(40)]
        return plan(packet("gfx0", *filling), *between, packet("gfx0", "look"))

    fixed, lines = mended(document, planned("UNDEFINED"))
    assert "$.packets[0].commands[2]" in lines[0] and fixed.packets[1:] == planned("GENERAL").packets[1:]

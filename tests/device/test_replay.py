"""Whole runs: the cases, the workloads, frames, the world around a plan, and plans that are wrong."""

from importlib.resources import files
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from benchmarks.workloads import SHAPES, make
from syncproof.runtime import DeviceLost, Scheduler
from syncproof_conformance.replay import NotRunnable
from syncproof_conformance.replay.alarms import is_false_alarm
from syncproof_conformance.replay.execution import LONGEST_BATCH
from syncproof_fuzz.trees import parts, put
from syncproof_model.documents import (
    TOPOLOGIES,
    Barrier,
    Case,
    Command,
    Graph,
    InvalidInput,
    Packet,
    Placement,
    Plan,
    Signal,
    Wait,
    decode,
    from_builtins,
    resolve_graph,
)
from syncproof_model.fast import check
from tests.device.graphs import READ, WRITE, buffer, compiled, graph, image, task, use, without_waits

CASES = [
    decode(path.read_bytes(), Case)
    for path in sorted(files("syncproof_conformance").joinpath("cases").iterdir(), key=str)
    if path.name.endswith(".json")
]
SAMPLE, STORE = ("COMPUTE_SHADER", "SHADER_SAMPLED_READ"), ("COMPUTE_SHADER", "SHADER_STORAGE_WRITE")
INDIRECT = ("DRAW_INDIRECT", "INDIRECT_COMMAND_READ")


def assert_runs(replayer, graph, plan, frames=1):
    outcome = replayer.run(graph, plan, frames)
    assert outcome.problems == []
    assert check(graph, plan, outcome.receipt).violations == ()
    assert {submission.frame for submission in outcome.receipt.submissions} == set(range(frames))
    return outcome


@pytest.mark.parametrize("case", [case for case in CASES if case.receipt is None], ids=lambda case: case.name)
def test_a_case_runs_if_it_is_right_and_fails_without_hanging_if_it_is_wrong(replayer, case):
    if case.expect == "ok" and {"maintenance8", "maintenance9"} & set(case.plan.features):
        with pytest.raises(NotRunnable, match="not set up for maintenance"):
            replayer.run(case.graph, case.plan)
        return
    outcome = replayer.run(case.graph, case.plan, 4 if case.plan.repeat else 1)
    assert outcome.ok == (case.expect == "ok"), outcome.problems


@pytest.mark.parametrize(
    ("shown_to", "is_right", "aside"), [("READ", True, True), ("READ", False, False), ("WRITE", True, False)]
)
def test_the_layer_forgetting_a_read_between_two_writes_does_not_fail_a_right_plan(shown_to, is_right, aside):
    barriers = f"VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT(VK_ACCESS_2_SHADER_STORAGE_{shown_to}_BIT)"
    prior = "VK_PIPELINE_STAGE_2_COPY_BIT"
    text = f"hazard_type = WRITE_AFTER_WRITE\nprior_access = {prior}\nwrite_barriers = {barriers}\n"
    message, document = SimpleNamespace(id="SYNC-HAZARD-WRITE-AFTER-WRITE", text=text, labels=()), graph([buffer()])
    assert is_false_alarm(message, resolve_graph(document), compiled(document), is_right) == aside


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_workloads(replayer, shape, topology):
    workload = from_builtins(make(shape, 100), Graph)
    outcome = assert_runs(replayer, workload, compiled(workload, topology))
    assert (outcome.comparisons > 50, outcome.stand_ins) == (True, ())


@pytest.mark.parametrize("shape", SHAPES)
def test_the_workloads_with_shared_memory_and_frames_in_flight(replayer, shape):
    workload = from_builtins(make(shape, 40), Graph)
    assert_runs(replayer, workload, compiled(workload, alias=True, in_flight=2), frames=3)


def test_history_is_right_across_batches_of_frames_and_nothing_leaks(replayer):
    history = graph(
        [
            image(lifetime="double_buffered"),
            buffer("table", lifetime="persistent"),
            image("screen", lifetime="swapchain"),
        ],
        task("load", use(WRITE, "table"), once=True),
        task("blend", use(SAMPLE, previous=True), use(STORE), use(READ, "table"), queue="comp0"),
        task("show", use(READ), use(WRITE, "screen"), queue="gfx0"),
    )
    plan = compiled(history, in_flight=2)
    assert_runs(replayer, history, plan)
    (device,) = (kit.device for topology, kit in replayer._kits.items() if topology.queues == plan.queues)
    before = device.live_objects()
    assert_runs(replayer, history, plan, frames=LONGEST_BATCH + 3)
    assert device.live_objects() == before


def test_a_wait_missing_only_between_frames_gives_wrong_data(replayer):
    tasks = task("write", use(WRITE), queue="gfx0"), task("read", use(READ), queue="gfx1")
    loop = graph([buffer()], *tasks)
    plan = compiled(loop, "same-family", in_flight=2)
    within_frame = {
        place: tuple(replace(packet, waits=tuple(w for w in packet.waits if not w.frames_ago)) for packet in packets)
        for place, packets in plan.packet_lists().items()
    }
    wrong = replayer.run(loop, plan.with_packet_lists(within_frame), frames=2).wrong_data
    assert [(each.reader, each.seen) for each in wrong] == [
        ("task 'read' of frame 0", "the value of task 'write' of frame 1")
    ]


def test_the_host_writes_and_reads(replayer):
    round_trip = graph(
        [buffer(), buffer("back")],
        task("upload", use(("HOST", "HOST_WRITE"), bytes=[1, 99])),
        task("copy", use(READ), use(WRITE, "back")),
        task("download", use(("HOST", "HOST_READ"), "back")),
    )
    assert_runs(replayer, round_trip, compiled(round_trip, in_flight=2), frames=3)
    assert [wrong.reader for wrong in replayer.run(round_trip, without_waits(compiled(round_trip))).wrong_data] == [
        "task 'download'"
    ]


@pytest.mark.parametrize("format", ["R8G8B8A8_UNORM", "D32_SFLOAT_S8_UINT"])
def test_imports_arrive_in_their_state_and_leave_in_their_final_one(replayer, format):
    handed_over = {"mips": [1, 1], "family": 2, "completion": "upload", "release": {"family": 1, "layout": "GENERAL"}}
    imported = image(
        format=format,
        mips=3,
        lifetime="imported",
        initial={
            "layout": "TRANSFER_DST_OPTIMAL",
            "family": 1,
            "parts": [handed_over, {"mips": [2, 1], "layout": "UNDEFINED"}],
        },
        final={"layout": "TRANSFER_SRC_OPTIMAL", "family": 2, "handoff": True},
    )
    reading = graph([imported], task("read", use(SAMPLE)), completions=[{"id": "upload", "queue": "copy0", "value": 7}])
    assert assert_runs(replayer, reading, compiled(reading)).comparisons >= 4


def test_outside_work_that_is_not_waited_for_has_not_happened(replayer):
    imported = buffer(lifetime="imported", initial={"parts": [{"bytes": [8, 8], "completion": "c"}]})
    reading = graph(
        [imported], task("read", use(READ), queue="gfx0"), completions=[{"id": "c", "queue": "gfx1", "value": 1}]
    )
    plan = compiled(reading, "same-family")
    assert_runs(replayer, reading, plan)
    (wrong,) = replayer.run(reading, without_waits(plan)).wrong_data
    assert (wrong.range.bytes, wrong.expected) == ((8, 8), "that of the import")


def test_every_wait_whose_loss_breaks_a_read_gives_wrong_data(replayer):
    workload = from_builtins(make("ranges", 40), Graph)
    plan = compiled(workload, "same-family")
    broken = 0
    for index, packet in enumerate(plan.packets):
        mutant = replace(plan, packets=(*plan.packets[:index], replace(packet, waits=()), *plan.packets[index + 1 :]))
        if any(violation.rule == "hazard.read-after-write" for violation in check(workload, mutant).violations):
            broken += 1
            assert replayer.run(workload, mutant).wrong_data
    assert broken


def test_the_layer_reports_a_missing_barrier_with_the_tasks_names(replayer):
    pair = graph([buffer()], task("fill", use(WRITE)), task("read", use(READ)))
    plan = compiled(pair, "single")
    (packet,) = plan.packets
    bare = replace(plan, packets=(replace(packet, commands=tuple(c for c in packet.commands if c.task)),))
    (message,) = replayer.run(pair, bare).messages
    assert "READ-AFTER-WRITE in task 'read'" in message
    assert "task 'fill'" in message


def test_what_an_alias_left_never_becomes_the_size_of_a_draw(replayer):
    shared = graph(
        [buffer("big"), buffer("counts")],
        task("fill", use(WRITE, "big")),
        task("draw", use(INDIRECT, "counts"), after=["fill"]),
    )
    plan = compiled(shared, "single", alias=True)
    assert {entry.offset for entry in plan.memory} == {0}
    assert assert_runs(replayer, shared, plan).stand_ins


def test_a_witness_decides_the_order(replayer):
    pair = graph([buffer()], task("fill", use(WRITE), queue="gfx0"), task("read", use(READ), queue="gfx1"))
    plan = without_waits(compiled(pair, "same-family"))
    assert replayer.run(pair, plan, witness=[(0, 1), (0, 0)]).wrong_data
    assert not replayer.run(pair, plan, witness=[(0, 0), (0, 1)]).wrong_data
    with pytest.raises(InvalidInput, match="packet 2"):
        replayer.run(pair, plan, witness=[(0, 2)])


@pytest.mark.parametrize(
    ("resource", "kind", "cause"),
    [
        (buffer(size=1 << 46), WRITE, "70368744177664 bytes"),
        (image(format="BC1_RGB_UNORM_BLOCK"), STORE, "cannot make image 'r'"),
        (image(format="BC6H_UFLOAT_BLOCK"), SAMPLE, "no shader"),
        (image(), ("FRAGMENT_DENSITY_PROCESS", "FRAGMENT_DENSITY_MAP_READ"), "FRAGMENT_DENSITY"),
    ],
)
def test_what_cannot_be_run_is_an_error_and_harms_no_later_run(replayer, resource, kind, cause):
    impossible = graph([resource], task("t", use(kind)))
    with pytest.raises(NotRunnable, match=cause):
        replayer.run(impossible, compiled(impossible))
    simple = graph([buffer()], task("t", use(WRITE)))
    assert_runs(replayer, simple, compiled(simple))


def on_one_queue(*packets):
    return Plan(TOPOLOGIES["single"].queues, tuple(Packet("gfx0", **packet) for packet in packets))


def test_a_signal_that_the_layer_forgets_is_a_false_alarm_only_in_a_right_plan(replayer):
    pair = graph([buffer()], task("write", use(STORE)), task("read", use(READ)))

    def plan(stage):
        return on_one_queue(
            {"commands": (Command("write"),), "signal": Signal(1, (stage,))},
            {"signal": Signal(2, ("CLEAR",))},
            {"waits": (Wait("gfx0", 2),)},
            {"waits": (Wait("gfx0", 1),), "commands": (Command("read"),)},
        )

    assert assert_runs(replayer, pair, plan("COMPUTE_SHADER")).false_alarms == 1
    assert replayer.run(pair, plan("BLIT")).messages


@pytest.mark.parametrize(("second", "alarms"), [(True, (0, 1)), (False, (1, 0))])
def test_the_layer_is_overruled_between_concurrent_uses_and_no_others(replayer, second, alarms):
    pair = graph([buffer()], task("a", use(WRITE, concurrent=True)), task("b", use(WRITE, concurrent=second)))
    outcome = replayer.run(pair, on_one_queue({"commands": (Command("a"), Command("b"))}))
    assert (len(outcome.messages), outcome.false_alarms) == alarms


def test_a_family_that_has_no_queue_stops_a_right_plan_and_fails_a_wrong_one(replayer):
    handed = graph([buffer(final={"family": 9, "handoff": True})], task("write", use(WRITE)))

    def plan(stage):
        release = Barrier(resource="r", src_stages=(stage,), src_access=(WRITE[1],), src_family=0, dst_family=9)
        return on_one_queue({"commands": (Command("write"), Command(barriers=(release,)))})

    with pytest.raises(NotRunnable, match="family 9"):
        replayer.run(handed, plan("COPY"))
    outcome = replayer.run(handed, plan("CLEAR"))
    assert (outcome.ok, outcome.executions) == (False, 0)


def test_host_waits_among_frames_in_flight_do_not_confuse_the_layer(replayer):
    loop = graph(
        [buffer(), buffer("back")],
        task("a", use(STORE), queue="gfx0"),
        task("copy", use(WRITE, "back"), queue="gfx1"),
        task("host", use(("HOST", "HOST_READ"), "back")),
        task("b", use(STORE), queue="gfx1"),
    )
    assert assert_runs(replayer, loop, compiled(loop, "same-family", in_flight=2), frames=5).false_alarms == 0


def test_a_lost_device_fails_the_run_and_is_replaced(replayer, monkeypatch):
    def lose(*_, **__):
        raise DeviceLost("the device was lost")

    simple = graph([buffer()], task("t", use(WRITE)))
    with monkeypatch.context() as patch:
        patch.setattr(Scheduler, "execute", lose)
        assert replayer.run(simple, compiled(simple)).problems == ["the run broke down: the device was lost"]
    assert_runs(replayer, simple, compiled(simple))


def test_the_repeated_indirect_barrier_stays_off_queues_that_cannot_draw(replayer, monkeypatch):
    cleared = graph([image()], task("write", use(WRITE), queue="copy0"))
    everything = {"dst_stages": ("ALL_COMMANDS",), "dst_access": ("MEMORY_READ", "MEMORY_WRITE")}
    transition = Barrier(resource="r", old_layout="UNDEFINED", new_layout="GENERAL", **everything)
    plan = Plan(
        TOPOLOGIES["discrete"].queues, (Packet("copy0", commands=(Command(barriers=(transition,)), Command("write"))),)
    )
    monkeypatch.setattr(replayer._kit(TOPOLOGIES["discrete"]).device.adapter, "loses_indirect_barriers", True)
    assert_runs(replayer, cleared, plan)


@pytest.mark.parametrize(("source", "right"), [("ALL_COMMANDS", True), ("COPY", False)])
def test_a_transition_with_no_destination_is_a_false_alarm_only_in_a_right_plan(replayer, source, right):
    one = graph([image()], task("write", use(WRITE)))
    transition = Barrier("r", old_layout="UNDEFINED", new_layout="GENERAL")
    later = Barrier(None, (source,), (), WRITE[:1], WRITE[1:])
    commands = Command(barriers=(transition,)), Command(barriers=(later,)), Command("write")
    outcome = replayer.run(one, on_one_queue({"commands": commands}))
    assert (outcome.ok, bool(outcome.false_alarms), bool(outcome.messages)) == (right, right, not right)


def test_interleaved_aliases_run_at_their_offsets_or_are_refused(replayer):
    full = Command(barriers=(Barrier(None, WRITE[:1], WRITE[1:], READ[:1], (*READ[1:], *WRITE[1:])),))
    tasks = task("a", use(WRITE, bytes=[256, 8])), task("b", use(WRITE, "s", bytes=[0, 8]))
    pair = graph([buffer(), buffer("s")], *tasks, task("read", use(READ, bytes=[256, 8])))

    def plan(offset):
        memory = Placement("r", 0, 0, 1024), Placement("s", 0, offset, 1024)
        commands = Command("a"), full, Command("b"), full, Command("read")
        return replace(on_one_queue({"commands": commands}), memory=memory)

    assert_runs(replayer, pair, plan(512))
    assert check(pair, plan(248)).ok
    with pytest.raises(NotRunnable, match=r"offsets in `memory`.*alias\.live"):
        replayer.run(pair, plan(248))


@pytest.mark.parametrize("families", [(0, 1), (1, 0), (1, 2), (0, 7)])
def test_families_on_a_concurrent_resource_are_no_transfer_to_the_driver_either(replayer, families):
    tasks = graph(
        [image("i", sharing="concurrent"), buffer("b", sharing="concurrent")],
        task("write", use(STORE, "i"), use(STORE, "b")),
        task("read", use(SAMPLE, "i"), use(READ, "b")),
    )
    plan = compiled(tasks, "discrete")
    entries = list(parts(plan, Barrier))
    assert any(entry.old_layout != entry.new_layout for _, entry in entries)
    for path, entry in entries:
        if entry.resource:
            plan = put(plan, path, replace(entry, src_family=families[0], dst_family=families[1]))
    assert assert_runs(replayer, tasks, plan).false_alarms == 0

"""Declarations, what makes a program stale, and what is refused before anything is recorded."""

import threading
from functools import partial

import pytest
from msgspec.structs import replace

from syncproof.compiler import Options
from syncproof.runtime import (
    Callbacks,
    Declaration,
    Refused,
    Scheduler,
    Stale,
    Suspended,
    SwapchainImage,
    Token,
    Unschedulable,
)
from syncproof.runtime.backend.simulated import SimulatedBackend
from syncproof.runtime.simulation import stand_ins
from syncproof_model.documents import (
    Barrier,
    Completion,
    Graph,
    InvalidInput,
    Queue,
    Repeat,
    Resource,
    Task,
    Unavailable,
    Wait,
)
from syncproof_model.fast import check
from tests.runtime.frames import DISCRETE, GRAPH, PLAN, idle_graph, packet, plan_of
from tests.wording.refusals import raises

RESOURCES = stand_ins(GRAPH)
CHANGES = {
    "resource": lambda d: d.add(Resource("more", "domain")),
    "task": lambda d: d.add_task(Task("more")),
    "callbacks": lambda d: d.attach("fill", Callbacks()),
    "upload": lambda d: d.add_upload("more", "seed", b"1234"),
    "reset": Declaration.reset,
}


async def coroutine(_recorder):
    pass


def generator(_recorder):
    yield


@pytest.mark.parametrize(
    "code",
    [
        {"record": lambda: None},
        {"record": lambda a, b: None},
        {"record": coroutine},
        {"record": generator},
        {"record": "draw"},
        {"accepted": lambda *, token: None},
        {"accepted": lambda token, *, more: None},
        {"discarded": lambda token: None},
        {"before_submit": lambda: None},
    ],
)
def test_a_wrong_signature_is_refused_at_declaration(code):
    with raises(TypeError, match=f"a {next(iter(code))} callback is called as"):
        Callbacks(**code)


@pytest.mark.parametrize("record", [lambda r, extra=1: None, partial(lambda a, r: None, 1), [].append, dict])
def test_whatever_can_take_a_recorder_is_a_record_callback(record):
    assert Callbacks(record).record is record


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_makes_a_program_stale(scheduler, change):
    program = scheduler.admit(declaration := Declaration(GRAPH), PLAN)
    scheduler.execute(program, RESOURCES)
    change(declaration)
    with raises(Stale, match="has changed"):
        scheduler.execute(program)
    assert program.frames == 1


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_during_an_attempt_or_admission_is_refused_and_changes_nothing(scheduler, monkeypatch, change):
    def refused():
        with raises(Refused, match="frozen"):
            change(declaration)
        return PLAN

    declaration = Declaration(GRAPH)
    monkeypatch.setattr("syncproof.runtime.programs.admission.resolve_plan", lambda *_: refused())
    program = scheduler.admit(declaration, PLAN)
    with scheduler.begin(program, RESOURCES) as attempt:
        attempt.record(0)
        refused()
    assert declaration.graph == GRAPH
    assert scheduler.execute(program).number == 0


@pytest.mark.parametrize("change", [lambda d: d.add_task(Task("fill")), lambda d: d.attach("absent", Callbacks())])
def test_an_invalid_change_leaves_the_revision_alone(change):
    declaration = Declaration(GRAPH)
    with raises(InvalidInput):
        change(declaration)
    assert (declaration.revision, declaration.graph) == (0, GRAPH)


def test_a_declaration_without_a_plan_is_compiled_for_the_device(scheduler):
    program = scheduler.admit(Declaration(GRAPH), options=Options(in_flight=2), receipt=True)
    for _ in range(4):
        scheduler.execute(program, RESOURCES)
    assert program.plan.queues == DISCRETE.queues
    assert check(GRAPH, program.plan, program.receipt()).violations == ()


def test_a_plan_that_does_not_repeat_runs_once(scheduler):
    program = scheduler.admit(Declaration(idle_graph()), plan_of())
    assert scheduler.execute(program).tokens == ()
    with raises(Stale, match="no `repeat`"):
        scheduler.execute(program)


def test_a_declaration_that_is_admitted_again_follows_its_earlier_run(scheduler, backend):
    ran = []
    code = {task: Callbacks(lambda r: r.command_buffer.append(partial(ran.append, r.queue))) for task in "a"}
    declaration = Declaration(idle_graph("a"), code)
    for queue in ("copy0", "gfx0"):
        frame = scheduler.execute(scheduler.admit(declaration, plan_of(packet(queue, "a"))))
    scheduler.wait(*frame.tokens)
    assert ran == ["copy0", "gfx0"]


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (plan_of(packet("gfx0", waits=[("comp0", 1)])), "never signalled"),
        (plan_of(packet("gfx0", waits=[Wait("gfx0", 2, frames_ago=1)], signal=1), repeat=Repeat(2)), "never signalled"),
        (plan_of(packet("gfx0", signal=2), packet("gfx0", signal=2)), "do not rise"),
        (plan_of(packet("gfx0", signal=0)), "do not rise"),
        (plan_of(packet("gfx0", waits=[("gfx0", 1)], signal=1)), "cycle"),
        (plan_of(packet("host", waits=[("gfx0", 1)]), packet("gfx0", signal=1)), "cycle"),
        (replace(plan_of(), queues=(Queue("other", 0, ("graphics",)),)), "no queue like"),
        (replace(plan_of(), queues=(Queue("copy0", 2, ("compute",)),)), "no queue like"),
    ],
)
def test_a_plan_that_could_never_finish_is_refused(scheduler, plan, message):
    with raises(Unschedulable, match=message):
        scheduler.admit(declaration := Declaration(), plan)
    declaration.reset()


@pytest.mark.parametrize("place", ["$.packets", "$.repeat.packets"])
def test_so_is_one_that_transfers_an_image_without_naming_its_layout(scheduler, place):
    picture = Resource("picture", "image", format="R8_UNORM", extent=(4, 4, 1))
    stuck = packet("gfx0", Barrier("picture", src_family=0, dst_family=1), waits=[("comp0", 1)])
    plan = plan_of(stuck) if place == "$.packets" else plan_of(repeat=Repeat(2, (stuck,)))
    with pytest.raises(Unschedulable, match="never signalled") as raised:
        scheduler.admit(Declaration(Graph((picture,), ())), plan)
    assert raised.value.place == place


def test_a_completion_on_a_queue_that_the_device_lacks_is_refused(scheduler):
    declaration = Declaration(idle_graph(completions=(Completion("load", "elsewhere", 1),)))
    with pytest.raises(Unschedulable, match="no accepted submission"):
        scheduler.admit(declaration, plan_of())


def test_a_completion_must_have_been_accepted(scheduler):
    declaration = Declaration(idle_graph(completions=(Completion("load", "copy0", 5),)))
    scheduler.submit_outside("copy0", value=4)
    with raises(Unschedulable, match="no accepted submission"):
        scheduler.admit(declaration, plan_of())
    assert scheduler.submit_outside("copy0").value == 5
    scheduler.admit(declaration, plan_of())


@pytest.mark.parametrize(("queue", "value"), [("absent", 1), ("gfx0", 0), ("gfx0", 2**40)])
def test_outside_work_needs_a_queue_and_a_value_that_it_can_reach(scheduler, queue, value):
    with raises(InvalidInput):
        scheduler.submit_outside(queue, value=value)


def test_a_host_task_has_no_hook(scheduler):
    with raises(InvalidInput, match="'look' runs on the host"):
        scheduler.admit(Declaration(GRAPH, {"look": Callbacks(before_submit=print)}), PLAN)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"typo": object()}, "no buffer or image 'typo'"),
        ({"plain": None}, "nothing is bound to the resource 'plain'"),
        ({"screen": None}, "nothing is bound to the resource 'screen'"),
        ({"plain": (1, 2)}, "two objects"),
        ({"twice": object()}, "two objects"),
        ({"twice": (1, 1)}, "two objects"),
        ({"screen": object()}, "SwapchainImage"),
        ({"plain": SwapchainImage(1)}, "SwapchainImage"),
    ],
)
def test_a_wrong_binding_is_refused_and_changes_nothing(scheduler, change, message):
    screen = Resource("screen", "image", format="R8_UNORM", extent=(1, 1, 1), lifetime="swapchain")
    graph = Graph(
        (Resource("plain", "buffer", 4), Resource("twice", "buffer", 4, lifetime="double_buffered"), screen), ()
    )
    program = scheduler.admit(Declaration(graph), plan_of(packet("gfx0", Barrier("plain")), repeat=Repeat(1)))
    right = stand_ins(graph)
    for number in range(2):
        with raises(InvalidInput, match=message):
            scheduler.execute(program, {name: bound for name, bound in (right | change).items() if bound is not None})
        assert scheduler.execute(program, right).number == number


def test_one_frame_is_attempted_at_a_time(scheduler):
    program = scheduler.admit(Declaration(GRAPH), PLAN)
    other = SimulatedBackend(DISCRETE)
    calls = [
        partial(scheduler.execute, program),
        scheduler.close,
        partial(scheduler.recreate, other),
        scheduler.recover,
    ]
    with scheduler.begin(program, RESOURCES):
        for call in [*calls, partial(scheduler.submit_outside, "gfx0")]:
            with raises(Refused, match="being attempted"):
                call()


def test_programs_and_tokens_belong_to_their_scheduler(scheduler):
    program, token = scheduler.admit(Declaration(GRAPH), PLAN), scheduler.submit_outside("gfx0")
    with Scheduler(SimulatedBackend(DISCRETE)) as other:
        for call in (partial(other.execute, program), partial(other.wait, token)):
            with raises(Stale):
                call()
    with raises(Refused, match="no submission was accepted"):
        scheduler.wait(Token("gfx0", 2, token.generation))


def test_a_closed_scheduler_refuses_everything(scheduler):
    program = scheduler.admit(Declaration(GRAPH), PLAN)
    scheduler.close()
    with raises(Suspended, match="closed"):
        scheduler.execute(program, RESOURCES)
    for call in (scheduler.wait_idle, scheduler.collect, partial(scheduler.recreate, SimulatedBackend(DISCRETE))):
        with raises(Refused):
            call()
    scheduler.defer((done := threading.Event()).set)
    assert done.is_set()


def test_vulkan_is_the_only_provider():
    with raises(Unavailable, match="Vulkan is the only provider"):
        Scheduler("metal")


@pytest.mark.parametrize("setting", [{"workers": -1}, {"timeout": 0}, {"timeout": float("inf")}])
def test_settings_that_could_hang_are_refused(backend, setting):
    with raises(InvalidInput):
        Scheduler(backend, **setting)


def test_receipts_and_timings_are_opt_in(scheduler):
    program = scheduler.admit(Declaration(GRAPH), PLAN)
    for call in (program.receipt, program.timings):
        with raises(Refused, match="admit it with"):
            call()

"""A fault at every recording, submission and callback point of a three-queue frame, on the test device.

The fixture fails a test that leaves a layer message or a Vulkan object. Driver faults are injected above the layer,
which would otherwise record a submission that the driver never took.
"""

import os
import random
import signal
import sys
import threading
from collections import Counter
from dataclasses import replace

import pytest

from syncproof.runtime import DeviceLost, Refused, Rejected, Scheduler, Stale, Suspended
from syncproof.runtime.backend.simulated import failing
from syncproof.vulkan.backend import VulkanBackend
from syncproof_model.fast import check
from tests.runtime.frames import GRAPH, PLAN, TASKS, Scene, observed
from tests.wording.refusals import raises

DEVICE_PACKETS = range(4)


class Planted(Exception):
    pass


class Faulty(VulkanBackend):
    def __init__(self, device):
        super().__init__(device)
        self.fault = failing({})

    def begin(self, queue, timestamps):
        self.fault("begin")
        commands = super().begin(queue, timestamps)
        commands.end = lambda: (self.fault("end"), type(commands).end(commands))
        return commands

    def submit(self, *arguments):
        self.fault("submit")
        super().submit(*arguments)

    def wait(self, *arguments):
        self.fault("wait")
        return super().wait(*arguments)


class Rig:
    """The scene on a scheduler. `self.point(name)` is called in every callback, and `log` says how tasks ended."""

    def __init__(self, scene, scheduler, backend):
        self.scene, self.scheduler, self.backend = scene, scheduler, backend
        self.log, self.point = [], lambda _name: None
        self.declaration = scene.declare(self._instrument)
        self.admit()

    def admit(self):
        self.program = self.scheduler.admit(self.declaration, PLAN, receipt=True)

    def run(self, **options):
        self.log.clear()
        return self.scene.run(self.scheduler, self.program, **options)

    def arm(self, name, strike):
        def point(reached):
            if reached == name:
                strike()

        self.point = point

    def require_right_afterwards(self):
        """The failed frame's receipt is right, no task ended twice, and the frames after it give right data."""
        self.point, self.backend.fault = (lambda _name: None), failing({})
        assert max(Counter(task for task, _ in self.log).values(), default=1) == 1
        self.scheduler.recover()
        self.require_right_receipt()
        if self.program.spent:
            self.admit()
        self.run()
        self.run()
        self.require_right_receipt()

    def require_right_receipt(self):
        assert check(GRAPH, PLAN, self.program.receipt()).violations == ()

    def _instrument(self, task, callbacks):
        def then_point(kind, callback):
            def both(*arguments):
                if callback:
                    callback(*arguments)
                self.point((kind, task))

            return both

        callbacks = observed(self.log)(task, callbacks)
        hooked = {"before_submit": None} if task in ("relay", "gather") else {}
        code = {"record": callbacks.record, "accepted": callbacks.accepted, "discarded": callbacks.discarded} | hooked
        return replace(callbacks, **{kind: then_point(kind, callback) for kind, callback in code.items()})


@pytest.fixture(params=[0, 3], ids=["alone", "workers"])
def rig(request, device):
    backend = Faulty(device)
    with Scene(device) as scene, Scheduler(backend, workers=request.param) as scheduler:
        yield Rig(scene, scheduler, backend)


def raiser(kind):
    def strike():
        raise kind

    return strike


CALLBACK_POINTS = [(kind, task) for kind in ("record", "accepted") for task in TASKS]
CALLBACK_POINTS += [("before_submit", "relay"), ("before_submit", "gather")]


@pytest.mark.parametrize("warm", [0, 2])
@pytest.mark.parametrize("kind", [Planted, KeyboardInterrupt])
@pytest.mark.parametrize("point", CALLBACK_POINTS, ids="-".join)
def test_an_exception_in_any_callback(rig, point, kind, warm):
    for _ in range(warm):
        rig.run()
    rig.arm(point, raiser(kind))
    with raises(kind):
        rig.run()
    assert not [entry for entry in rig.log if entry[1] == "discarded"]
    assert ((point[1], "accepted") in rig.log) == (point[0] == "accepted")
    rig.require_right_afterwards()


@pytest.mark.parametrize("point", CALLBACK_POINTS, ids="-".join)
def test_a_real_ctrl_c_in_any_callback(rig, point):
    rig.arm(point, lambda: os.kill(os.getpid(), signal.SIGINT))
    with raises(KeyboardInterrupt):
        rig.run()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    rig.require_right_afterwards()


@pytest.mark.parametrize("ordinal", DEVICE_PACKETS)
def test_a_real_ctrl_c_inside_the_driver_does_not_lose_the_acceptance(rig, ordinal):
    calls = iter(range(100))
    rig.backend.fault = lambda what: what == "submit" and next(calls) == ordinal and os.kill(os.getpid(), signal.SIGINT)
    with raises(KeyboardInterrupt):
        rig.run()
    assert sum(entry.accepted for entry in rig.program.receipt().submissions) > ordinal
    rig.require_right_afterwards()


@pytest.mark.parametrize("warm", [0, 2])
@pytest.mark.parametrize("point", [*((op, n) for op in ("begin", "end") for n in DEVICE_PACKETS), ("wait", 0)], ids=str)
def test_a_failure_of_any_other_call_to_the_back_end(rig, point, warm):
    for _ in range(warm):
        rig.run()
    rig.backend.fault = failing({point: MemoryError()})
    with raises(MemoryError):
        rig.run()
    rig.require_right_afterwards()


@pytest.mark.parametrize("warm", [0, 2])
@pytest.mark.parametrize("ordinal", DEVICE_PACKETS)
def test_a_rejection_of_any_packet_discards_the_rest_and_recovers(rig, ordinal, warm):
    for _ in range(warm):
        rig.run()
    rig.backend.fault = failing({("submit", ordinal): Rejected()})
    with raises(Rejected):
        rig.run()
    assert sorted(task for task, _ in rig.log if task != "mend") == sorted(TASKS)
    assert ("look", "discarded") in rig.log
    assert (("mend", "accepted") in rig.log) == rig.program.spent == any(end == "accepted" for _, end in rig.log)
    rig.require_right_afterwards()


@pytest.mark.parametrize("ordinal", DEVICE_PACKETS)
def test_a_rejected_packet_can_be_offered_again(rig, ordinal):
    rig.backend.fault = failing({("submit", ordinal): Rejected()})
    rig.run(retries=1)
    assert [entry.accepted for entry in rig.program.receipt().submissions].count(False) == 1
    rig.require_right_afterwards()


@pytest.mark.parametrize("task", ["relay", "gather", "grab", "look"])
def test_an_exception_in_any_discard_observer(rig, task):
    rig.backend.fault = failing({("submit", 2): Rejected()})
    rig.arm(("discarded", task), raiser(Planted))
    with raises(Planted):
        rig.run()
    assert rig.log[-1] == (task, "discarded")
    rig.require_right_afterwards()


@pytest.mark.parametrize(
    ("script", "point", "error"),
    [
        ({("submit", 2): Rejected(), ("submit", 3): Rejected()}, None, Rejected),
        ({("submit", 2): Rejected()}, ("record", "mend"), Planted),
        *(({("submit", ordinal): Planted()}, None, Planted) for ordinal in DEVICE_PACKETS),
    ],
)
def test_a_failed_recovery_or_an_unclear_submission_suspends_until_recreation(rig, device, script, point, error):
    rig.backend.fault = failing(script)
    rig.arm(point, raiser(Planted))
    with raises(error):
        rig.run()
    rig.require_right_receipt()
    for call in (rig.run, rig.admit, rig.scheduler.recover):
        with raises(Suspended):
            call()
    rig.backend = Faulty(device)
    rig.scheduler.recreate(rig.backend)
    with raises(Stale):
        rig.run()
    rig.admit()
    rig.require_right_afterwards()


@pytest.mark.parametrize("point", [("begin", 1), ("end", 1), ("submit", 0), ("submit", 3), ("wait", 0)], ids=str)
def test_device_loss_invalidates_programs_tokens_and_state(rig, device, point):
    tokens, handoff = rig.run().tokens, rig.scheduler.handoff(rig.program, "picture")
    rig.backend.fault = failing({point: DeviceLost()})
    with raises(DeviceLost):
        rig.run()
    with raises(Suspended, match="lost"):
        rig.run()
    with raises(Stale):
        rig.scheduler.wait(*tokens)
    device.wait_idle()  # the loss was only pretended
    rig.backend = Faulty(device)
    rig.scheduler.recreate(rig.backend)
    stale = rig.scene.declare()
    stale.add_import(handoff, "old")
    with raises(Stale, match="recreated"):
        rig.scheduler.admit(stale, PLAN)
    rig.admit()
    rig.require_right_afterwards()


def test_threads_that_race_to_record_submit_and_collect(rig):
    """Four threads try everything in random orders, while the driver rejects one call in twenty."""
    chance, failures = random.Random(0), []

    def hammer(attempt, generator):
        calls = [attempt.record, attempt.submit] * 8 + [lambda _: rig.scheduler.collect()]
        while attempt.transaction.state == "active":
            try:
                generator.choice(calls)(generator.randrange(len(PLAN.packets)))
            except (Refused, Rejected):
                pass
            except BaseException as error:
                failures.append(error)

    def flaky(operation):
        if operation == "submit" and chance.random() < 0.05:
            raise Rejected

    interval, whole = sys.getswitchinterval(), 0
    sys.setswitchinterval(1e-5)
    try:
        for number in range(60):
            rig.log.clear()
            rig.scene.stamp += 1
            with rig.scheduler.begin(rig.program, rig.scene.resources) as attempt:
                rig.backend.fault = flaky
                threads = [
                    threading.Thread(target=hammer, args=(attempt, random.Random(4 * number + n))) for n in range(4)
                ]
                for thread in threads:
                    thread.start()
                for thread in threads:
                    thread.join()
                rig.backend.fault = failing({})
            assert sorted(task for task, _ in rig.log if task != "mend") == sorted(TASKS)
            if ("look", "accepted") in rig.log:
                assert rig.scene.seen.pop()[::16] == [rig.scene.stamp, rig.scene.stamp + 1000]
                whole += 1
            if rig.program.spent:
                rig.scheduler.recover()
                rig.require_right_receipt()
                rig.admit()
    finally:
        sys.setswitchinterval(interval)
    assert not failures
    assert 20 < whole < 60
    rig.require_right_receipt()

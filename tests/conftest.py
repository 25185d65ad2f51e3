"""Test devices for any test that asks for one. A machine without them fails these tests; it does not skip them."""

import signal

import pytest

from syncproof_conformance.testdevice import TestDevice, shuffled
from syncproof_model.documents import TOPOLOGIES


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_is_heard():
    """A shell starts background jobs with SIGINT ignored, and the tests of Ctrl-C would then wait for ever."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="module")
def open_devices():
    """Starting a device is slow, so a module's tests share one for each topology.

    No more than those do, since what the validation layer remembers of one test's semaphores can affect the next.
    """
    devices = {}
    yield devices
    for device in devices.values():
        device.close()


@pytest.fixture
def device_for(open_devices):
    """Gives the test device for a topology or its name. The test fails if it leaves a layer message or an object.

    A test that expects messages takes them with `device.take_messages()`.
    """
    used = set()

    def get(topology, seed=0):
        topology = TOPOLOGIES.get(topology, topology)
        if topology not in open_devices:
            open_devices[topology] = TestDevice(topology)
        used.add(topology)
        open_devices[topology].set_order(shuffled(seed))
        return open_devices[topology]

    yield get
    faults = []
    for topology in used:
        device = open_devices[topology]
        faults += [str(message) for message in device.take_messages()]
        faults += [f"leaked: {count} {kind}" for kind, count in device.live_objects().items()]
        if faults or device.closed:  # the next test must not inherit the mess
            open_devices.pop(topology).close()
    assert not faults, "\n".join(faults)


@pytest.fixture
def device(device_for):
    """The test device with the `discrete` topology."""
    return device_for("discrete")

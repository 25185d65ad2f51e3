"""The awkward device, under the validation layer. A test fails if it leaves a message or an object behind."""

import pytest

import syncproof as sp
from syncproof_conformance.replay import Replayer
from syncproof_conformance.testdevice import TestDevice
from syncproof_model.documents import TOPOLOGIES
from syncproof_model.fast import check
from tests.limits.devices import AWKWARD


@pytest.fixture
def device():
    with TestDevice(TOPOLOGIES["discrete"], traits=AWKWARD) as device:
        yield device
        assert (device.take_messages(), device.live_objects()) == ([], {})


@pytest.fixture
def gpu(device):
    with sp.Gpu(device, checker=check, validate=True) as gpu:
        yield gpu


@pytest.fixture(scope="package")
def replayer():
    with Replayer(traits=AWKWARD) as replayer:
        yield replayer

import pytest

from syncproof.runtime import Scheduler
from syncproof.runtime.backend.simulated import SimulatedBackend, failing
from tests.runtime.frames import DISCRETE


@pytest.fixture
def backend():
    return SimulatedBackend(DISCRETE)


@pytest.fixture
def scheduler(backend):
    """On the simulated back end. The test fails if it leaves a command list or an attempt behind."""
    with Scheduler(backend) as scheduler:
        yield scheduler
        backend.fault = failing({})
    assert backend.closed
    assert not backend.lists

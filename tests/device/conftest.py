"""The replay tests run on the test device, or on the GPU that SYNCPROOF_TEST_DEVICE names."""

import os

import pytest

from syncproof_conformance.replay import Replayer


@pytest.fixture(scope="session")
def replayer():
    with Replayer(os.environ.get("SYNCPROOF_TEST_DEVICE")) as replayer:
        yield replayer

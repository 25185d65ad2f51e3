"""Every test's graphs are judged by the model, and watched by the validation layer."""

import contextlib
import functools
import os
import subprocess

import pytest

import syncproof as sp
from syncproof_model.fast import check


@pytest.fixture
def gpu_for(device_for):
    with contextlib.ExitStack() as stack:

        def open_gpu(topology="discrete", **options):
            return stack.enter_context(sp.Gpu(device_for(topology), **{"checker": check, "validate": True} | options))

        yield open_gpu


@pytest.fixture
def gpu(gpu_for):
    return gpu_for()


@pytest.fixture
def graph(gpu):
    return gpu.graph()


@pytest.fixture
def lasting_graph(graph):
    """One whose resources are persistent unless a test says otherwise, so that any task may read them."""
    graph.buffer = functools.partial(graph.buffer, lifetime="persistent")
    graph.image = functools.partial(graph.image, lifetime="persistent")
    return graph


@pytest.fixture
def display():
    """An X server of the test's own. Without Xvfb this fails."""
    reader, writer = os.pipe()
    command = ["Xvfb", "-displayfd", str(writer), "-screen", "0", "800x600x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, pass_fds=[writer], stderr=subprocess.DEVNULL) as server:
        os.close(writer)
        try:
            with os.fdopen(reader) as announcements:
                number = announcements.readline().strip()
            assert number, "Xvfb did not start"
            yield f":{number}"
        finally:
            server.terminate()

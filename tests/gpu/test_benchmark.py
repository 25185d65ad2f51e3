"""The GPU benchmark, on the test device: it runs, and it can tell right data from wrong."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.gpu.frame import SLOTS, SMOKE_LOAD, Scene
from benchmarks.gpu.overlap import time_by_depth
from benchmarks.gpu.settings import Settings


def benchmark(*arguments):
    command = [sys.executable, "-m", "benchmarks.gpu", *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])


def test_a_smoke_run_passes_and_sees_a_dropped_wait():
    ran = benchmark("--device", "lavapipe", "--smoke")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "| run | 10 |" in ran.stdout
    (waits,) = (line for line in ran.stdout.splitlines() if line.startswith("| smoke | discrete | a wait |"))
    assert int(waits.split("|")[5]) > 0


def test_a_missing_device_is_an_error_and_no_fallback():
    ran = benchmark("--device", "abacus")
    assert (ran.returncode, ran.stdout) == (3, "") and "abacus" in ran.stderr


def test_the_frame_computes_what_numpy_does():
    def one_pass(values):
        values = values + 3 * values[:, ::-1] + np.arange(SMOKE_LOAD.side**2, dtype=np.uint32)
        return (values ^ values >> 15) * 0x2C1B3C6D

    with Settings("lavapipe", smoke=True, jobs=1).gpu("discrete", checked=True) as gpu:
        scene = Scene(gpu, SMOKE_LOAD)
        for source, result in zip(scene.inputs, scene.result_of(scene.graph()), strict=True):
            expected = gpu.read(source).reshape(SLOTS, -1)
            for _ in range(5):
                expected = one_pass(expected)
            assert np.array_equal(result, expected.ravel())


def test_time_is_split_by_how_many_spans_are_open():
    assert +time_by_depth([(0, 10), (4, 12), (5, 6), (15, 16), (16, 18)]) == {0: 3, 1: 9, 2: 5, 3: 1}

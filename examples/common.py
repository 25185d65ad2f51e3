"""What the examples with several queues and a 3D scene share."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import syncproof as sp
from syncproof_conformance.testdevice import TestDevice
from syncproof_model.documents import TOPOLOGIES
from syncproof_model.fast import check

SHADERS = Path(__file__).with_name("shaders")

Vertex = sp.struct("Vertex", position="vec3", normal="vec3")


@contextlib.contextmanager
def gpu_with(topology: str) -> Iterator[sp.Gpu]:
    """The default device if it has the queues. Otherwise the test device, which gives lavapipe any queues at all."""
    if has_every_topology():
        with sp.Gpu(topology=topology, checker=check, validate=True) as gpu:
            yield gpu
    else:
        with TestDevice(TOPOLOGIES[topology]) as device, sp.Gpu(device, checker=check, validate=True) as gpu:
            yield gpu


@functools.cache
def has_every_topology() -> bool:
    with sp.Gpu() as gpu:
        try:
            return all(gpu.device.adapter.match(topology) for topology in TOPOLOGIES.values())
        except sp.Unavailable:
            return False


def torus(major: float, minor: float, rings: int = 40, sides: int = 20) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and triangles, around the y axis. With a `major` radius of 0 it is a sphere."""
    reach = np.pi if major else np.pi / 2
    u, v = np.meshgrid(np.linspace(0, 2 * np.pi, rings + 1), np.linspace(-reach, reach, sides + 1), indexing="ij")
    vertices = np.zeros(u.size, Vertex)
    vertices["normal"] = np.stack([np.cos(u) * np.cos(v), np.sin(v), np.sin(u) * np.cos(v)], -1).reshape(-1, 3)
    ring = np.stack([np.cos(u), 0 * u, np.sin(u)], -1).reshape(-1, 3)
    vertices["position"] = major * ring + minor * vertices["normal"]
    corner = (np.arange(rings)[:, None] * (sides + 1) + np.arange(sides)).reshape(-1, 1)
    return vertices, (corner + np.array([0, 1, sides + 1, 1, sides + 2, sides + 1])).reshape(-1, 3)


def floor(side: float) -> tuple[np.ndarray, np.ndarray]:
    vertices = np.zeros(4, Vertex)
    vertices["position"] = np.array([[-1, 0, -1], [1, 0, -1], [-1, 0, 1], [1, 0, 1]]) * side / 2
    vertices["normal"] = 0, 1, 0
    return vertices, np.array([[0, 2, 1], [1, 2, 3]])


def look_at(eye: tuple[float, ...], target: tuple[float, ...]) -> np.ndarray:
    """From the world to a space with x to the right, y down and z ahead."""
    ahead = np.subtract(target, eye) / np.linalg.norm(np.subtract(target, eye))
    right = np.cross(ahead, (0, 1, 0)) / np.linalg.norm(np.cross(ahead, (0, 1, 0)))
    view = np.eye(4)
    view[:3, :3] = right, np.cross(ahead, right), ahead
    view[:3, 3] = -view[:3, :3] @ eye
    return view

"""Where the measurements run, and how they are printed."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import syncproof as sp
from syncproof.vulkan.device import Device
from syncproof_conformance.replay.replayer import LAVAPIPE
from syncproof_conformance.testdevice import TestDevice
from syncproof_model.documents import TOPOLOGIES
from syncproof_model.fast import check

COMPARED = "single", "discrete"


class Settings(NamedTuple):
    device: str
    smoke: bool
    jobs: int

    @contextlib.contextmanager
    def gpu(self, topology: str, *, checked: bool = False) -> Iterator[sp.Gpu]:
        """Unless `checked`, the layer and the model are off, as in a shipped program: both slow the host down."""
        queues = TOPOLOGIES[topology]
        device = TestDevice(queues) if self.device == LAVAPIPE else Device(queues, self.device, validate=checked)
        with device, sp.Gpu(device, checker=check if checked else None, validate=checked) as gpu:
            yield gpu


def print_header(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(f'{cell:,}' if isinstance(cell, int) else str(cell) for cell in cells)} |", flush=True)

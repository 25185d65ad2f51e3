"""What probes need around one batch of frames: memory to report into, scratch objects, and work before and after."""

import contextlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from syncproof.vulkan.api import Handle, new
from syncproof.vulkan.memory import Memory, align
from syncproof.vulkan.resources import Buffer
from syncproof_conformance.replay.commands import Commands
from syncproof_conformance.replay.compare import Mismatch
from syncproof_conformance.replay.errors import NotRunnable
from syncproof_conformance.replay.kit import Kit
from syncproof_conformance.replay.oracle import Runs, Write
from syncproof_conformance.replay.script import Step
from syncproof_model.documents import Queue

MOST_BYTES = 1 << 31
_SMALLEST_BLOCK, _LARGEST_BLOCK = 1 << 16, 1 << 24


@dataclass(frozen=True)
class Slice:
    """Some bytes that both the host and the device can reach."""

    buffer: Buffer
    offset: int
    data: memoryview
    address: int


class Bench:
    """Every probe reports into bytes of its own, so reporting needs no synchronization that could hide a fault."""

    def __init__(self, kit: Kit) -> None:
        self.kit, self.device = kit, kit.device
        self.before: dict[str, Commands] = defaultdict(lambda: Commands(kit.device))
        self.main: dict[str, Commands] = defaultdict(lambda: Commands(kit.device))
        """Set-up or read-back. It comes after `before`, and before the frames if there are any."""
        self.after: dict[str, Commands] = defaultdict(lambda: Commands(kit.device))
        self.checks: list[tuple[Probe, Callable[[], Mismatch | None]]] = []
        self.cleanup = contextlib.ExitStack()
        self._acquired: list[Handle] = []
        self._rendered: list[Handle] = []
        self._free: Slice | None = None
        self._block_size, self._taken = _SMALLEST_BLOCK, 0

    def start(self) -> None:
        """Run what comes before the frames."""
        self.kit.submit(self.before)
        if self._acquired:
            self.main.setdefault(next(iter(self.device.queues)), Commands(self.device))
        self.kit.submit(self.main, signals=self._acquired)

    def finish(self) -> None:
        """Run what comes after the frames. Any submission also makes the reports visible to the host."""
        self.after.setdefault(next(iter(self.device.queues)), Commands(self.device))
        self.kit.submit(self.after, waits=self._rendered)

    def take(self, content: int | bytes, alignment: int = 16) -> Slice:
        """A slice that holds these bytes, or this many zeros."""
        self._taken += content if isinstance(content, int) else len(content)
        if self._taken > MOST_BYTES:
            raise NotRunnable(f"reporting what the reads saw takes more than {MOST_BYTES >> 30} GiB")
        content = bytes(content)
        free = self._free
        if free is None or align(free.offset, alignment) - free.offset + len(content) > len(free.data):
            free = self._new_block(len(content))
        start = align(free.offset, alignment) - free.offset
        end = start + len(content)
        free.data[start:end] = content
        self._free = Slice(free.buffer, free.offset + end, free.data[end:], free.address + end)
        return Slice(free.buffer, free.offset + start, free.data[start:end], free.address + start)

    def create(self, kind: str, info: Any) -> Handle:
        handle = self.device.create(kind, info)
        self.cleanup.callback(self.device.destroy, handle)
        return handle

    def swapchain_semaphores(self) -> tuple[Handle, Handle]:
        """Two binary semaphores: `start` signals the first, as an acquire would, and `finish` waits for the second."""
        for semaphores in (self._acquired, self._rendered):
            semaphores.append(self.create("Semaphore", new("VkSemaphoreCreateInfo")))
        return self._acquired[-1], self._rendered[-1]

    def _new_block(self, least: int) -> Slice:
        usage = ["TRANSFER_SRC", "TRANSFER_DST", "STORAGE_BUFFER", "SHADER_DEVICE_ADDRESS"]
        if "accelerationStructure" in self.device.features:
            usage.append("ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY")
        block = Buffer(self.device, max(least, self._block_size), usage, concurrent=True, name="reports")
        self.cleanup.callback(Memory(self.device, [block], "host").free)
        self._block_size = min(self._block_size * 4, _LARGEST_BLOCK)
        return Slice(block, 0, block.mapped, block.device_address)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()


@dataclass(frozen=True)
class Probe:
    """A step that is about to become commands, with what its range holds before it and what it leaves there."""

    bench: Bench
    commands: Commands
    step: Step
    reader: str
    queue: Queue | None
    before: Runs
    write: Write | None

    @property
    def access(self) -> str:
        return "r" * bool(self.step.read) + "w" * bool(self.step.write)

    @property
    def stage(self) -> str:
        return self.step.first_kind[0]

    def check(self, look: Callable[[], Mismatch | None]) -> None:
        """`look` is called once the batch has run."""
        self.bench.checks.append((self, look))

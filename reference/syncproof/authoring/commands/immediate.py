"""Moving contents outside any graph, while the host waits. Every object rests in the same state before and after."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from syncproof.authoring.commands import transfers
from syncproof.authoring.data.glsl import BYTE, Dtype
from syncproof.authoring.data.numbers import Array, raw_bytes
from syncproof.authoring.data.texels import contents, is_compressed, texel_number
from syncproof.authoring.device.context import Context
from syncproof.authoring.device.objects import RESTING_LAYOUT, AccelerationStructure, Buffer, Image, Object
from syncproof.authoring.device.staging import host_buffer
from syncproof.authoring.uses.resolved import ResourceInfo
from syncproof.runtime import Token
from syncproof.vulkan.api import QUEUE_FAMILY_IGNORED, Handle, new
from syncproof.vulkan.formats import has_feature
from syncproof.vulkan.names import aspect_mask, barrier_masks, layout_value
from syncproof_model.documents import InvalidInput, Region, primary_queue

_STAGING = 8 << 20
"""The size of the buffer that is kept for transfers. A larger buffer goes through it in pieces."""


class Immediate:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._staging: Buffer | None = None
        self._settled: tuple[Token, ...] = ()

    def write(self, target: Object, data: Any, mip: int, aspect: str | None) -> None:
        part = _part(self._context, target, mip, aspect)
        raw = _contents(part, data)
        with self._context.turn:
            self._settle()
            self._move(part, raw, upload=True)

    def read(self, source: Object, mip: int, aspect: str | None) -> Array:
        part = _part(self._context, source, mip, aspect)
        result = np.empty(*_form(part))
        with self._context.turn:
            self._settle()
            self._move(part, raw_bytes(result), upload=False)
        return result

    def fill(self, made: Object, data: Any) -> None:
        """Give a new object `data` or zeros. No graph has it yet, so this waits for none, and works in a callback."""
        part = _part(self._context, made, 0, None)
        raw = None if data is None else _contents(part, data)
        if isinstance(made, Buffer) and hasattr(made, "mapped"):
            np.frombuffer(made.mapped, BYTE)[len(raw or b"") :] = 0
        elif raw is None or isinstance(made, Image):
            self._start([made], lambda _: None)
        if raw is not None:
            self._move(part, raw, upload=True)

    def carry_over(self, pairs: Sequence[tuple[Object, Object]]) -> None:
        """Fill new objects from old ones: a buffer with as much as fits and then zeros, and an image scaled."""

        def record(commands: Handle) -> None:
            for old, made in pairs:
                _carry(commands, old, made)

        with self._context.turn:
            self._settle()
            self._start([made for _, made in pairs], record)

    def _settle(self) -> None:
        """Wait for all graphs. Only a barrier then shows their writes to the host."""
        context = self._context
        if (frontier := context.scheduler.frontier()) != self._settled:
            context.wait(*frontier)
            self._run(lambda _: None)
            self._settled = frontier

    def _run(self, record: Callable[[Handle], object]) -> None:
        context, queues = self._context, self._context.device.topology.queues

        def shown(commands: Handle) -> None:
            record(commands)
            transfers.barrier(context.device.vk, commands, transfers.WRITES, transfers.HOST)

        with context.aside_lock:
            context.aside.wait(context.aside.submit_outside((primary_queue(queues) or queues[0]).id, shown))
        context.require_silent_layer()

    def _start(self, objects: Sequence[Object], then: Callable[[Handle], object]) -> None:
        """Bring new objects to rest, as zeros."""
        context, spent = self._context, list[Buffer]()

        def record(commands: Handle) -> None:
            for made in objects:
                if isinstance(made, Buffer):
                    transfers.clear_buffer(commands, _info(made), BYTE, 0)
                    continue
                _to_rest(commands, made)
                if is_compressed(made.format):
                    spent.append(transfers.copy_zeros(context, commands, _info(made)))
                else:
                    transfers.clear_image(commands, _info(made), 0)
            transfers.barrier(context.device.vk, commands, transfers.WRITES, transfers.ANYTHING)
            then(commands)

        self._run(record)
        context.release(*spent)

    def _move(self, part: ResourceInfo, host: memoryview, *, upload: bool) -> None:
        """Directly if the buffer is mapped, and otherwise through a staging buffer."""
        thing = part.resource
        if isinstance(thing, Buffer) and hasattr(thing, "mapped"):
            return _exchange(thing.mapped[: len(host)], host, upload)
        step = _STAGING if isinstance(thing, Buffer) else len(host)
        with self._context.aside_lock, self._staging_for(step) as staging:
            for start in range(0, len(host), step):
                piece = host[start : start + step]
                there = _info(thing, bytes=(start, len(piece))) if isinstance(thing, Buffer) else part
                self._stage(_info(staging, bytes=(0, len(piece))), there, piece, upload)
        return None

    def _stage(self, staging: ResourceInfo, there: ResourceInfo, piece: memoryview, upload: bool) -> None:
        mapped = staging.buffer.mapped[: len(piece)]
        if upload:
            mapped[:] = piece
        self._run(lambda commands: transfers.copy(commands, *((staging, there) if upload else (there, staging))))
        if not upload:
            piece[:] = mapped

    @contextlib.contextmanager
    def _staging_for(self, size: int) -> Iterator[Buffer]:
        context, usage = self._context, ["TRANSFER_SRC", "TRANSFER_DST"]
        if size > _STAGING:
            yield (own := host_buffer(context, "staging", size, usage))
            context.release(own)
            context.scheduler.collect()
        else:
            self._staging = self._staging or host_buffer(context, "staging", _STAGING, usage)
            yield self._staging


def _exchange(mapped: memoryview, host: memoryview, upload: bool) -> None:
    if upload:
        mapped[:] = host
    else:
        host[:] = mapped


def _info(thing: Object, **parts: Any) -> ResourceInfo:
    return ResourceInfo(repr(thing.name), thing, Region(**parts), RESTING_LAYOUT if isinstance(thing, Image) else None)


def _part(context: Context, thing: Object, mip: int, aspect: str | None) -> ResourceInfo:
    if not isinstance(thing, Buffer | Image) or isinstance(thing, AccelerationStructure):
        raise InvalidInput(f"{thing!r:.60} is not a buffer or image of a Gpu, so it is no array")
    thing.require_usable(context)
    if isinstance(thing, Buffer):
        if mip or aspect:
            raise InvalidInput(f"{thing.name!r} is a buffer, which has no mips or aspects")
        return _info(thing)
    if mip not in range(thing.mips):
        raise InvalidInput(f"mip {mip} is out of bounds: {thing.name!r} has {thing.mips}")
    if aspect and aspect not in thing.aspects:
        raise InvalidInput(f"{thing.name!r} has no aspect {aspect!r}; it has {', '.join(thing.aspects)}")
    return _info(thing, mips=(mip, 1), aspects=(aspect,) if aspect else None)


def _form(part: ResourceInfo) -> tuple[tuple[int, ...], Dtype]:
    return transfers.texel_form(part) if part.layout else (part.buffer.shape, part.buffer.dtype)


def _contents(part: ResourceInfo, data: Any) -> memoryview:
    return contents(data, *_form(part), part.name, part.resource.document.format)


def _to_rest(commands: Handle, image: Image) -> None:
    entry = new(
        "VkImageMemoryBarrier2",
        **barrier_masks([], [], *transfers.ANYTHING),
        newLayout=layout_value(RESTING_LAYOUT),
        srcQueueFamilyIndex=QUEUE_FAMILY_IGNORED,
        dstQueueFamilyIndex=QUEUE_FAMILY_IGNORED,
        image=image.handle,
        subresourceRange=(aspect_mask(image.aspects), 0, image.mips, 0, image.layers),
    )
    image.device.vk.vkCmdPipelineBarrier2(commands, new("VkDependencyInfo", pImageMemoryBarriers=[entry]))


def _carry(commands: Handle, old: Object, made: Object) -> None:
    if isinstance(old, Buffer) and isinstance(made, Buffer):
        if (old.dtype, old.shape[1:]) != (made.dtype, made.shape[1:]):
            raise InvalidInput(f"the elements of {old.name!r} have changed, so they cannot be kept: rename it")
        common = 0, min(old.nbytes, made.nbytes)
        return transfers.copy(commands, _info(old, bytes=common), _info(made, bytes=common))
    assert isinstance(old, Image) and isinstance(made, Image)
    real = made.aspects == ("COLOR",) and texel_number(old.format, old.aspects) == "float"
    filter = "LINEAR" if real and has_feature(old.device, old.format, "SAMPLED_IMAGE_FILTER_LINEAR") else "NEAREST"
    layers = 0, min(old.layers, made.layers)
    for mip in range(made.mips):
        source, target = (
            _info(old, mips=(min(mip, old.mips - 1), 1), layers=layers),
            _info(made, mips=(mip, 1), layers=layers),
        )
        if (source.format, source.extent, old.samples) == (target.format, target.extent, made.samples):
            transfers.copy(commands, source, target)
        elif max(old.samples, made.samples) > 1 or is_compressed(made.format):
            raise InvalidInput(
                f"{old.name!r} has changed, and no blit fills such an image, so it cannot be kept: rename it"
            )
        else:
            transfers.blit(commands, source, target, filter)
    return None

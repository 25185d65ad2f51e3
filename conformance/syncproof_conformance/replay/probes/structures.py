"""Commands on acceleration structures. Each is top-level, with one instance whose custom index is its value."""

import struct

from syncproof.vulkan import acceleration
from syncproof.vulkan.api import new
from syncproof.vulkan.device import Device
from syncproof.vulkan.memory import Memory, align
from syncproof.vulkan.resources import Buffer
from syncproof_conformance.replay.bench import Bench, Probe
from syncproof_conformance.replay.commands import Commands
from syncproof_conformance.replay.compare import Mismatch
from syncproof_conformance.replay.errors import NotRunnable
from syncproof_conformance.replay.kit import Parameters
from syncproof_conformance.replay.oracle import Write
from syncproof_conformance.replay.shaders import SHADER_STAGES, Variant

_TRIANGLE = b"".join(struct.pack("3f", x, y, 0) for x, y in ((0, 0), (1, 0), (0, 1)))


class Structure:
    """An acceleration structure with memory of its own, at least `size` bytes of it."""

    def __init__(
        self, device: Device, size: int = 0, *, top_level: bool = True, concurrent: bool = True, name: str = ""
    ) -> None:
        shape = acceleration.instances(0, 1) if top_level else acceleration.triangles(0, 3)
        needed, self._scratch_size = acceleration.build_sizes(device, [shape])
        self.buffer = Buffer(device, max(size, needed), acceleration.STRUCTURE_USAGE, concurrent=concurrent, name=name)
        self._memory = Memory(device, [self.buffer])
        self.handle = acceleration.create_structure(device, self.buffer, top_level)
        if name:
            device.label(self.handle, name)

    def build(self, bench: Bench, commands: Commands, write: Write | None) -> None:
        bottom = acceleration.structure_address(bench.device, _triangle(bench).handle)
        instance = bench.take(acceleration.instance_record(bottom, custom_index=_value(write)))
        self._build(bench, commands, acceleration.instances(instance.address, 1))

    def destroy(self) -> None:
        self.buffer.device.destroy(self.handle)
        self._memory.free()

    def _build(self, bench: Bench, commands: Commands, geometry: acceleration.Geometry) -> None:
        alignment = acceleration.scratch_alignment(bench.device)
        scratch = align(bench.take(self._scratch_size + alignment).address, alignment)
        commands.call(lambda buffer: acceleration.record_build(bench.device, buffer, self.handle, [geometry], scratch))


def add_commands(probe: Probe, structure: Structure) -> None:
    bench, queue = probe.bench, probe.queue
    assert queue
    if probe.stage in SHADER_STAGES:
        _trace(probe, probe.commands, structure, SHADER_STAGES[probe.stage][0])
    elif "compute" not in queue.caps:
        raise NotRunnable(f"only a compute queue can build or copy {structure.buffer.name!r}, and {queue.id!r} is none")
    elif probe.stage == "ACCELERATION_STRUCTURE_BUILD":
        structure.build(bench, probe.commands, probe.write)
    else:
        other = Structure(bench.device)
        bench.cleanup.callback(other.destroy)
        if probe.write:
            other.build(bench, bench.before[queue.id], probe.write)
        else:
            _trace(probe, bench.after[queue.id], other, "comp" if "rayQuery" in bench.device.features else "rgen")
        source, target = (other, structure) if probe.write else (structure, other)
        clone = new("VkCopyAccelerationStructureInfoKHR", src=source.handle, dst=target.handle)
        probe.commands.vkCmdCopyAccelerationStructureKHR(clone)


def _trace(probe: Probe, commands: Commands, structure: Structure, stage: str) -> None:
    report = probe.bench.take(4)
    descriptor = new("VkWriteDescriptorSetAccelerationStructureKHR", pAccelerationStructures=[structure.handle])
    probe.bench.kit.run(
        commands, Variant(stage, "structure", "r"), Parameters(items=1, report=report.address), pNext=descriptor
    )

    def look() -> Mismatch | None:
        seen, allowed = int.from_bytes(report.data, "little"), probe.before[0][1].allowed(probe.step.concurrent)
        if allowed and seen not in map(_value, allowed):
            return Mismatch(probe.step.span, allowed, lambda write: _value(write) == seen)
        return None

    probe.check(look)


def _triangle(bench: Bench) -> Structure:
    """The bottom-level structure that every instance shows. It is built once for each device."""
    if bench.kit.triangle is None:
        bottom, commands = Structure(bench.device, top_level=False), Commands(bench.device)
        bottom._build(bench, commands, acceleration.triangles(bench.take(_TRIANGLE).address, 3))
        queue = next((queue for queue in bench.device.topology.queues if "compute" in queue.caps), None)
        if queue is None:
            raise NotRunnable("acceleration structures need a compute queue to build them")
        bench.kit.submit({queue.id: commands})
        bench.kit.triangle = bottom
    structure: Structure = bench.kit.triangle
    return structure


def _value(write: Write | None) -> int:
    return write.number % 0xFFFFFF + 1 if write else 0

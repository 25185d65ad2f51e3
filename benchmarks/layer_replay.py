"""Makes a built stream's calls on the test device, so that the Khronos layer can judge them too."""

from functools import cache
from itertools import repeat
from types import SimpleNamespace

from syncproof.vulkan.api import NULL, ffi
from syncproof_conformance.testdevice import TestDevice
from syncproof_fuzz.streams.mutations import name_of
from syncproof_fuzz.streams.stream import FAMILIES, QUEUES_EACH, Batch, Sync, submit_info
from syncproof_model.documents import Queue, Topology

_TOPOLOGY = Topology(
    tuple(
        Queue(f"{family}.{index}", family, tuple(caps.lower().split("|")))
        for family, caps in enumerate(FAMILIES)
        for index in range(QUEUES_EACH)
    )
)
_DONE_ALREADY = ("vkCreateInstance", "vkEnumerate", "vkGet")
_FOREVER = 2**64 - 1


def can_replay(lines):
    """A real swapchain chooses its own images."""
    return not any(name_of(line) == "vkCreateSwapchain" for line in lines)


def layer_messages(lines):
    with TestDevice(_TOPOLOGY) as device:
        replay = _Replay(device)
        for line in lines[1:]:
            replay.make(line["function"]["name"], line["function"]["args"])
        device.wait_idle()
        messages = device.take_messages()
        for kind, handle in reversed(replay.made):
            getattr(device.vk, kind)(device.handle, handle, NULL)
        return messages


class _Replay:
    def __init__(self, device):
        self._device, self._handles, self._kept, self.made = device, {0: NULL}, [], []

    def make(self, name, arguments):
        if name == "vkCreateDevice":
            self._handles[arguments["pDevice"]] = self._device.handle
        elif name == "vkGetDeviceQueue":
            queue = self._device.queues[f"{arguments['queueFamilyIndex']}.{arguments['queueIndex']}"]
            self._handles[arguments["pQueue"]] = queue.handle
        elif name == "vkGetFenceStatus":  # the stream has only the poll that succeeded
            self._call("vkWaitForFences", [arguments["device"], 1, [arguments["fence"]], True, _FOREVER])
        elif name == "vkGetSemaphoreCounterValue":
            wait = {"semaphoreCount": 1, "pSemaphores": [arguments["semaphore"]], "pValues": [arguments["pValue"]]}
            wait["sType"] = "VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO"
            self._call("vkWaitSemaphores", [arguments["device"], wait, _FOREVER])
        elif name == "vkQueueSubmit":  # the test device has only the newer call
            infos = list(map(_submit_info_2, arguments["pSubmits"] or ()))
            self._call("vkQueueSubmit2", list((arguments | {"pSubmits": infos}).values()))
        elif not name.startswith((*_DONE_ALREADY, "vkDestroy")):
            self._call(name, list(arguments.values()))

    def _call(self, name, values):
        kinds = ffi.typeof(f"PFN_{name}").args
        if not name.startswith(("vkCreate", "vkAllocate")):
            getattr(self._device.vk, name)(*map(self._value, kinds, values))
            return
        output = ffi.new(kinds[-1])
        getattr(self._device.vk, name)(*map(self._value, kinds[:-1], values), output)
        self._handles[values[-1][0] if isinstance(values[-1], list) else values[-1]] = output[0]
        kind = kinds[-1].item.item.cname.removeprefix("struct Vk").removesuffix("_T")
        if kind not in ("CommandBuffer", "DescriptorSet"):
            self.made.append(("vkFreeMemory" if kind == "DeviceMemory" else f"vkDestroy{kind}", output[0]))

    def _value(self, kind, value):
        if kind.kind == "pointer":
            return self._pointer(kind.item, value)
        if kind.kind == "array":
            return [self._value(kind.item, item) for item in value]
        if kind.kind in ("struct", "union"):
            members = dict(kind.fields[: 1 if kind.kind == "union" else None])
            return {name: self._value(members[name].type, value[name]) for name in members if name in value}
        if kind.kind == "enum" and isinstance(value, str):
            return next(kind.relements[value + end] for end in ("", "_KHR", "_EXT") if value + end in kind.relements)
        return int(value, 16) if isinstance(value, str) else value or 0

    def _pointer(self, item, value):
        if item.cname.endswith("_T"):
            return self._handles[value]
        if value is None:
            return NULL
        if isinstance(value, str):
            kept = ffi.new("char[]", value.encode())
        elif item.cname in ("void", "uint32_t") and isinstance(value, list) and value[:2] == [3, 2]:
            kept = ffi.new("uint32_t[]", list(memoryview(bytes(value)).cast("I")))  # SPIR-V, which is listed in bytes
        else:
            if item.cname == "void":
                item = _structure(value["sType"]) if isinstance(value, dict) else ffi.typeof("uint8_t")
            values = value if isinstance(value, list) else [value]
            kept = ffi.new(ffi.getctype(item, "[]"), [self._value(item, each) for each in values])
        self._kept.append(kept)
        return kept


def _submit_info_2(old):
    values = old["pNext"] or {}
    waits, signals = (
        map(Sync, old[f"p{which}Semaphores"] or (), values.get(f"p{which}SemaphoreValues") or repeat(0), stages)
        for which, stages in (("Wait", old["pWaitDstStageMask"] or ()), ("Signal", repeat("ALL_COMMANDS")))
    )
    commands = [SimpleNamespace(handle=handle) for handle in old["pCommandBuffers"] or ()]
    return submit_info(Batch(commands, list(waits), list(signals)))


@cache
def _structure(structure_type):
    wanted = "VK" + structure_type.removeprefix("VK_STRUCTURE_TYPE").replace("_", "")
    return ffi.typeof(next(name for name in ffi.list_types()[0] if name.upper() == wanted))

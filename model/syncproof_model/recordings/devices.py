"""Devices: their queue families, and the features that change the rules."""

from ..calls import Call
from ..documents import Capability
from ..documents import Queue as Family
from .program import Device, PhysicalDevice, Program, lowers
from .values import Args, chain, chained, each, has

_ALL: tuple[Capability, ...] = ("graphics", "compute", "transfer")


def _physical(program: Program, call: Call) -> PhysicalDevice:
    return program.physical_devices.setdefault(call.args["physicalDevice"], PhysicalDevice())


@lowers("GetPhysicalDeviceQueueFamilyProperties", "GetPhysicalDeviceQueueFamilyProperties2")
def _note_families(program: Program, call: Call) -> None:
    known = _physical(program, call).families
    for position, family in enumerate(each(call.args, "pQueueFamilyProperties")):
        known[position:position] = [] if position < len(known) else [{}]
        known[position] |= family.get("queueFamilyProperties", family)
        known[position] |= chained(family, "QUEUE_FAMILY_OWNERSHIP_TRANSFER_PROPERTIES")


@lowers("GetPhysicalDeviceProperties2")
def _note_properties(program: Program, call: Call) -> None:
    _physical(program, call).properties |= _enabled(call.args.get("pProperties") or {})


@lowers("CreateDevice")
def _create(program: Program, call: Call) -> None:
    info, physical = call.args["pCreateInfo"], _physical(program, call)
    numbers = [queue["queueFamilyIndex"] for queue in each(info, "pQueueCreateInfos")]
    facts: dict[int, Args] = {n: physical.families[n] if 0 <= n < len(physical.families) else {} for n in numbers}
    families = {n: Family(f"family {n}", n, _capabilities(facts[n])) for n in numbers}
    kept = {
        (old, new)
        for old in facts
        for new in facts
        if facts[old].get("optimalImageTransferToQueueFamilies", 0) >> new & 1
    }
    program.devices[call.args["pDevice"]] = Device(
        families, frozenset(_enabled(info)), physical.properties, frozenset(kept)
    )
    if chained(info, "DEVICE_GROUP_DEVICE_CREATE_INFO").get("physicalDeviceCount", 1) > 1:
        program.notes.unchecked["a device group is judged as one device"] += 1


def _capabilities(family: Args) -> tuple[Capability, ...]:
    """A family that the program never asked about, or one for video or the like, is taken to have every stage."""
    flags = family.get("queueFlags")
    if flags is None or any(has(flags, f"QUEUE_{name}") for name in ("VIDEO_DECODE_BIT_KHR", "VIDEO_ENCODE_BIT_KHR")):
        return _ALL
    return tuple(name for name in _ALL if name == "transfer" or has(flags, f"QUEUE_{name.upper()}_BIT"))


def _enabled(structure: Args) -> set[str]:
    """The members that are true anywhere in a chain."""
    return {name for link in chain(structure) for name, value in link.items() if value is True or value == 1}

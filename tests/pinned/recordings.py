"""The trace and the whole verdict of each scene of `tests/recordings`, and of generated programs.

A scene's seed 0 is its right stream and 1 its wrong one. A higher seed makes a small change to one of them.
"""

from copy import deepcopy
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.streams import Stream
from syncproof_fuzz.streams.generate import right_program
from syncproof_fuzz.streams.mutations import mutated, name_of
from syncproof_model.documents import InvalidInput, encode
from syncproof_model.recordings import check_calls, check_recording
from syncproof_model.trace import ops
from syncproof_model.waivers import Waiver, Waivers
from tests.recordings.touches import trace_of
from tests.wording.findings import scenes

NOT_FOR_ENGINES = ("step", "about", "context", "number", "stages", "reads", "writes")
LINKS = ops.Open | ops.Mark | ops.Queue | ops.Table


def spelt(trace):
    """Operations that are named again, and queues and tables, get a number."""
    numbers = {}

    def plain(value):
        if isinstance(value, LINKS):
            if value in numbers:
                return numbers[value]
            numbers[value] = len(numbers)
        if isinstance(value, ops.Scope):
            return sorted(value.stages), sorted(value.kinds)
        if isinstance(value, Struct):
            given = (field for field in value.__struct_fields__ if field not in NOT_FOR_ENGINES)
            return type(value).__name__, {field: plain(part) for field in given if (part := getattr(value, field))}
        if isinstance(value, int):
            return int(value)
        if isinstance(value, frozenset):
            return sorted(value)
        return list(map(plain, value)) if isinstance(value, tuple | list) else value

    return map(plain, trace)


def judged(lines):
    try:
        yield check_calls(lines)
    except InvalidInput as error:
        yield error.place, error.cause.partition("(")[0]  # the rest is in Python's words
    else:
        yield from spelt(trace_of(lines)[0])


def fields(value):
    """Each place within a call's arguments, as its container and its key."""
    for key in value if isinstance(value, dict) else range(min(len(value), 4)) if isinstance(value, list) else ():
        if key not in ("sType", "pCode", "commandBuffer", "device") and value[key] is not None:
            yield value, key
            yield from fields(value[key])


def another(choices, value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return choices.pick((0, 1, 2, value + 1, abs(value - 1), value * 2, value // 2, 2**32 - 1, 2**64 - 1))
    if isinstance(value, str) and value.startswith("0x"):
        return f"0x{choices.pick((0, int(value, 16) ^ 1 << choices.below(8))):0{len(value) - 2}x}"
    return choices.pick((None, value[1:], value[::-1], value * 2)) if isinstance(value, list) else None


def a_late_position(choices, lines):
    return max(choices.between(1, len(lines) - 1) for _ in range(2))


def inserted(lines, position, name, **arguments):
    line = {
        "index": 9000 + position,
        "function": {"name": name, "thread": 1, "return": "VK_SUCCESS", "args": arguments},
    }
    return [*lines[:position], line, *lines[position:]]


def weakened(choices, lines):
    return mutated(choices, lines)[1]


def with_another_value(choices, lines):
    lines, position = list(lines), a_late_position(choices, lines)
    lines[position] = deepcopy(lines[position])
    if places := list(fields(lines[position]["function"]["args"])):
        container, key = choices.pick(places)
        container[key] = another(choices, container[key])
    return lines


def with_a_call_lost_repeated_or_moved(choices, lines):
    lines = list(lines)
    line = lines.pop(position := a_late_position(choices, lines))
    for _ in range(choices.below(3)):
        lines.insert(max(1, position + choices.between(-2, 2)), line)
    return lines


def with_an_object_destroyed(choices, lines):
    made = [
        (position, name_of(line).removeprefix("vkCreate").removesuffix("2"), field, handle)
        for position, line in enumerate(lines)
        if name_of(line).startswith("vkCreate")
        for field, handle in list(line["function"]["args"].items())[-1:]
    ]
    position, kind, field, handle = choices.pick(made)
    if isinstance(handle, list):
        kind, handle = "ShaderEXT" if field == "pShaders" else "Pipeline", handle[0] if handle else 0
    argument, suffix = kind[0].lower() + kind[1:].removesuffix("EXT"), "KHR" * kind.startswith(("Swap", "Accel"))
    return inserted(lines, choices.between(position + 1, len(lines)), f"vkDestroy{kind}{suffix}", **{argument: handle})


def with_other_commands(choices, lines):
    names = choices.pick([["SetViewport"] * 2, ["DecodeVideoKHR"] * 2, ["Unheard"], ["EndDebugUtilsLabelEXT"]])
    recorded = [n for n, line in enumerate(lines) if name_of(line).startswith(("vkCmd", "vkEndCommandBuffer"))]
    for position, name in zip(sorted(choices.pick(recorded) for _ in names if recorded)[::-1], names, strict=False):
        lines = inserted(
            lines, position, f"vkCmd{name}", commandBuffer=lines[position]["function"]["args"]["commandBuffer"]
        )
    return lines


def with_a_wait_for_the_device(choices, lines):
    submitted = [n for n, line in enumerate(lines) if name_of(line).startswith("vkQueue")] or [len(lines)]
    return inserted(lines, choices.pick(submitted) + 1, "vkDeviceWaitIdle", device=Stream().device)


def never_submitted(_, lines):
    return [line for line in lines if not name_of(line).startswith("vkQueueSubmit")]


def with_sets_that_are_read_at_submission(_, lines):
    flags = {"sType": "VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO", "pBindingFlags": [2]}
    lines = [deepcopy(line) if name_of(line) == "vkCreateDescriptorSetLayout" else line for line in lines]
    for line in lines:
        if name_of(line) == "vkCreateDescriptorSetLayout":
            line["function"]["args"]["pCreateInfo"]["pNext"] = flags
    return lines


CHANGES = [
    *[weakened, with_another_value, with_another_value, with_a_call_lost_repeated_or_moved] * 2,
    *(with_an_object_destroyed, with_other_commands, with_a_wait_for_the_device),
    *(never_submitted, with_sets_that_are_read_at_submission),
]


def trimmed(choices, lines):
    """The verdict on a capture in which the first calls only restore a state."""
    begin, end = ({"state": {"marker_type": f"{each}Marker", "frame_number": 5}} for each in ("Begin", "End"))
    position = a_late_position(choices, lines)
    with TemporaryDirectory() as folder:
        file = Path(folder, "trimmed.jsonl")
        file.write_bytes(b"".join(map(encode, [lines[0], begin, *lines[1:position], end, *lines[position:]])))
        yield check_recording(file)


def waived(choices, lines):
    found = choices.some(check_calls(lines).violations, 70)
    waivers = Waivers(Waiver(choices.pick((each.name, each.rule)), "", 1) for each in found)
    yield check_calls(lines, waivers=waivers), waivers.stale()


def varied(stream, seed):
    choices, lines = Seeded(seed), stream(seed % 2 == 1)
    if seed > 1 and choices.chance(10):
        return choices.pick((trimmed, waived))(choices, lines)
    for _ in choices.repeat(1, 3, 35) if seed > 1 else ():
        lines = choices.pick(CHANGES)(choices, lines)
    return judged(lines)


def generated(seed):
    choices = Seeded(seed)
    lines = right_program(choices, 4).lines
    for _ in choices.repeat(1, 3, 50):
        lines = choices.pick([weakened] * 20 + CHANGES)(choices, lines)
    return judged(lines)


KINDS = {"generated": generated, **{name: partial(varied, cache(stream)) for name, stream in scenes().items()}}

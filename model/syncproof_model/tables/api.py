"""What Khronos' registry says of commands, flags and planes. Only call streams need it."""

from pathlib import Path

import msgspec


class Api(msgspec.Struct, frozen=True):
    aliases: dict[str, str]
    """Of commands."""
    touch_memory: dict[str, bool]
    """For each `vkCmd`, whether it does more than set state."""
    stage: dict[int, str]
    access: dict[int, str]
    """Short names by bit position."""
    layout: dict[int, str]
    flags: dict[str, int]
    planes: dict[str, list[tuple[str, int, int]]]
    """For each plane of a format: the format that it is like, and the divisors of its width and height."""


API = msgspec.json.decode(Path(__file__).with_name("api.json").read_bytes(), type=Api)

"""The tables that `scripts/generate_tables.py` takes from Khronos' registry."""

from pathlib import Path

import msgspec


class StageFacts(msgspec.Struct, frozen=True):
    queues: frozenset[str]
    """Capabilities of which a queue needs any one; empty when every queue has the stage."""
    members: tuple[str, ...]
    """Empty unless it is a group, such as `ALL_TRANSFER`."""


class AccessFacts(msgspec.Struct, frozen=True):
    stages: tuple[str, ...]
    """Those that a barrier may name it with."""
    members: tuple[str, ...]
    """Empty unless it is a group, such as `SHADER_READ`."""


class Format(msgspec.Struct, frozen=True):
    aspects: tuple[str, ...]
    block_bytes: int
    block_extent: tuple[int, int, int]
    components: tuple[tuple[str, int, str], ...]
    """Letter, bits (0 when compressed) and numeric format."""


class Registry(msgspec.Struct, frozen=True):
    spellings: dict[str, dict[str, str]]
    c_names: dict[str, dict[str, str]]
    """Both by vocabulary, such as `stage`. The first leads to a short name, and the second from one."""
    stages: dict[str, StageFacts]
    accesses: dict[str, AccessFacts]
    pipelines: list[list[str]]
    """The stages of each, in logical order."""
    formats: dict[str, Format]


REGISTRY = msgspec.json.decode(Path(__file__).with_name("registry.json").read_bytes(), type=Registry)
FORMATS = REGISTRY.formats

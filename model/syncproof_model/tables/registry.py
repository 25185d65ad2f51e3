"""The tables that `scripts/generate_tables.py` takes from Khronos' registry."""

from pathlib import Path

import msgspec


class StageFacts(msgspec.Struct, frozen=True):
    queues: frozenset[str]
    """Capabilities of which a queue needs any one; empty when every queue has the stage."""
    members: tuple[str, ...]


class AccessFacts(msgspec.Struct, frozen=True):
    stages: tuple[str, ...]
    members: tuple[str, ...]


class Format(msgspec.Struct, frozen=True):
    aspects: tuple[str, ...]
    block_bytes: int
    block_extent: tuple[int, int, int]
    components: tuple[tuple[str, int, str], ...]
    """Letter, bits (0 when compressed) and numeric format."""


class Registry(msgspec.Struct, frozen=True):
    spellings: dict[str, dict[str, str]]
    c_names: dict[str, dict[str, str]]
    stages: dict[str, StageFacts]
    accesses: dict[str, AccessFacts]
    pipelines: list[list[str]]
    formats: dict[str, Format]


REGISTRY = msgspec.json.decode(Path(__file__).with_name("registry.json").read_bytes(), type=Registry)
FORMATS = REGISTRY.formats

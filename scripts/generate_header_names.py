"""Rewrite the name tables at the end of `include/syncproof.hpp` from the copy of Khronos' `vk.xml` in `vulkan-object`.

The tables hold numbers, not enumerators, so that the header compiles against any version of Vulkan's own headers.
"""

import textwrap
from contextlib import suppress
from pathlib import Path

from vulkan_object import get_vulkan_object

from syncproof_model.tables.accesses import access_scope
from syncproof_model.tables.names import UnknownName, Vocabulary, short_name

HEADER = Path(__file__).parents[1] / "include" / "syncproof.hpp"
MARKER = "// The rest is generated from Khronos' registry by scripts/generate_header_names.py.\n"


def generate() -> str:
    registry = get_vulkan_object()
    stages = {flag.value: flag.name for flag in registry.bitmasks["VkPipelineStageFlagBits2"].flags}
    accesses = {flag.value: flag.name for flag in registry.bitmasks["VkAccessFlagBits2"].flags}
    tables = [
        table("stage", stages, "#x"),
        table("access", accesses, "#x"),
        table("layout", {field.value: field.name for field in registry.enums["VkImageLayout"].fields}, "d"),
        table("format", {field.value: field.name for field in registry.enums["VkFormat"].fields}, "d"),
        stage_accesses(stages, accesses),
    ]
    return HEADER.read_text().partition(MARKER)[0] + MARKER + "".join(tables)


def table(vocabulary: Vocabulary, names: dict[int, str], notation: str) -> str:
    rows = [f'{{{value:{notation}},"{name}"}},' for value, name in known(vocabulary, names).items()]
    return function(f"{vocabulary}_names", "syncproof::detail::Names", "Names names", rows)


def stage_accesses(stages: dict[int, str], accesses: dict[int, str]) -> str:
    """For each stage, the mask of the accesses that it makes."""
    bits, rows = known("access", accesses), []
    for value, stage in known("stage", stages).items():
        rows.append(f"{{{value:#x},{sum(bit for bit in bits if bit and access_scope((stage,), (bits[bit],))):#x}}},")
    return function("stage_accesses", "std::map<uint64_t, uint64_t>", "std::map<uint64_t, uint64_t> masks", rows)


def known(vocabulary: Vocabulary, names: dict[int, str]) -> dict[int, str]:
    short = {}
    for value, name in sorted(names.items()):
        with suppress(UnknownName):  # the model knows nothing about it
            short[value] = short_name(vocabulary, name)
    return short


def function(name: str, result: str, variable: str, rows: list[str]) -> str:
    body = textwrap.fill(" ".join(rows), width=120, initial_indent=" " * 8, subsequent_indent=" " * 8)
    return (
        f"\ninline const {result}& syncproof::detail::{name}() {{\n"
        f"    static const {variable}{{\n{body}\n    }};\n    return {variable.split()[-1]};\n}}\n"
    )


if __name__ == "__main__":
    HEADER.write_text(generate())

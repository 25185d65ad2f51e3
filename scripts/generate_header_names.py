"""Rewrite the name tables at the end of `include/syncproof.hpp` from the copy of Khronos' `vk.xml` in `vulkan-object`.

The tables hold numbers, not enumerators, so that the header compiles against any version of Vulkan's own headers.
"""

import textwrap
from pathlib import Path

from vulkan_object import get_vulkan_object

from syncproof_model.tables.names import UnknownName, Vocabulary, short_name

HEADER = Path(__file__).parents[1] / "include" / "syncproof.hpp"
MARKER = "// The rest is generated from Khronos' registry by scripts/generate_header_names.py.\n"


def generate() -> str:
    registry = get_vulkan_object()
    tables = [
        table("stage", {flag.value: flag.name for flag in registry.bitmasks["VkPipelineStageFlagBits2"].flags}, "#x"),
        table("access", {flag.value: flag.name for flag in registry.bitmasks["VkAccessFlagBits2"].flags}, "#x"),
        table("layout", {field.value: field.name for field in registry.enums["VkImageLayout"].fields}, "d"),
        table("format", {field.value: field.name for field in registry.enums["VkFormat"].fields}, "d"),
    ]
    return HEADER.read_text().partition(MARKER)[0] + MARKER + "".join(tables)


def table(vocabulary: Vocabulary, names: dict[int, str], notation: str) -> str:
    rows = []
    for value, name in sorted(names.items()):
        try:
            rows.append(f'{{{value:{notation}},"{short_name(vocabulary, name)}"}},')
        except UnknownName:  # the model knows nothing about it
            continue
    body = textwrap.fill(" ".join(rows), width=120, initial_indent=" " * 8, subsequent_indent=" " * 8)
    return (
        f"\ninline const syncproof::detail::Names& syncproof::detail::{vocabulary}_names() {{\n"
        f"    static const Names names{{\n{body}\n    }};\n    return names;\n}}\n"
    )


if __name__ == "__main__":
    HEADER.write_text(generate())

"""Holds the table of which stages make which accesses to the specification's valid usage statements.

python -m benchmarks.valid_usage VULKAN_DOCS

Khronos writes those statements apart from `vk.xml`, from which our table comes. The folder is a clone of Vulkan-Docs.
Where the two disagree, either should be accepted, so this fails only if our table forbids what a statement allows.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from syncproof_model.tables.accesses import can_make
from syncproof_model.tables.names import short_name
from syncproof_model.tables.registry import REGISTRY
from syncproof_model.tables.stages import named_stages

STATEMENTS = "chapters/commonvalidity/access_mask_2_common.adoc"


def allowed_stages(text: str) -> Iterator[tuple[str, str, set[str]]]:
    """Each statement's number and access, with the flags of which a stage mask must include one."""
    for statement in text.split("* [[VUID-")[1:]:
        condition, _, demand = statement.partition("pname:{stageMaskName}")
        stages = {short_name("stage", name) for name in re.findall(r"ename:(VK_PIPELINE_STAGE_\w+)", demand)}
        if "*_SHADER_BIT" in demand:
            stages |= {name for name in REGISTRY.stages if re.search(r"_SHADER(_[A-Z]+)?$", name)}
        for access in re.findall(r"ename:(VK_ACCESS_\w+)", condition) if stages else ():
            yield re.findall(r"(\d+)\]\]", condition)[0], short_name("access", access), stages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    statements = list(allowed_stages((parser.parse_args().folder / STATEMENTS).read_text(encoding="utf-8")))
    differing: list[bool] = []
    for access in dict.fromkeys(access for _, access, _ in statements):
        numbers = [number for number, about, _ in statements if about == access]
        listed = set().union(*(stages for _, about, stages in statements if about == access))
        for stage in REGISTRY.stages:
            # A group of stages is equivalent to its members.
            is_allowed = stage in listed or not listed.isdisjoint(named_stages([stage]))
            if is_allowed != can_make((stage,), access):
                differing.append(is_allowed)
                print(f"{access} in {stage}: only {', '.join(numbers) if is_allowed else 'our table'} allows it")
    pairs = len({access for _, access, _ in statements}) * len(REGISTRY.stages)
    print(f"{pairs} pairs of an access and a stage, {len(differing)} differences")
    sys.exit(any(differing))


if __name__ == "__main__":
    main()

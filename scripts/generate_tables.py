"""Print `registry.json` of `syncproof_model.tables`, or with the argument `api` its `api.json`.

Both are taken from the copy of Khronos' `vk.xml` in `vulkan-object`.
"""

import json
import re
import sys
from importlib.metadata import version
from importlib.resources import files
from xml.etree.ElementTree import Element, fromstring

from syncproof_model.tables.spelling import shorten

ENUMS = {
    "stage": "VkPipelineStageFlagBits2",
    "access": "VkAccessFlagBits2",
    "layout": "VkImageLayout",
    "format": "VkFormat",
}

FLAGS = re.findall(
    r"\w+",
    """VkPipelineStageFlagBits VkPipelineStageFlagBits2 VkAccessFlagBits VkAccessFlagBits2 VkImageAspectFlagBits
    VkQueueFlagBits VkImageCreateFlagBits VkImageUsageFlagBits VkBufferCreateFlagBits VkDependencyFlagBits
    VkRenderingFlagBits VkQueryResultFlagBits VkShaderStageFlagBits VkColorComponentFlagBits VkStencilFaceFlagBits
    VkSemaphoreWaitFlagBits VkDescriptorBindingFlagBits VkGraphicsPipelineLibraryFlagBitsEXT VkPipelineCreateFlagBits
    VkPipelineCreateFlagBits2 VkPipelineColorBlendStateCreateFlagBits VkPipelineDepthStencilStateCreateFlagBits
    VkSubpassDescriptionFlagBits VkFenceCreateFlagBits VkQueryPipelineStatisticFlagBits
    VkExternalMemoryHandleTypeFlagBits""",
)
"""The masks that the lowering reads. GFXReconstruct can spell their bits out."""


def generate() -> dict[str, object]:
    registry = fromstring(files("vulkan_object").joinpath("vk.xml").read_bytes())
    c_names = {kind: c_names_of(registry, enum) for kind, enum in ENUMS.items()}
    spellings = {
        kind: {spelling: shorten(name, keep_case=True) for spelling, name in names.items()}
        for kind, names in c_names.items()
    }

    def name(kind: str, text: str | None) -> str:
        return spellings[kind][shorten(text or "")]

    def listed(kind: str, parent: Element, child: str) -> list[str]:
        return [name(kind, n) for found in parent.findall(child) for n in found.attrib[kind].split(",")]

    return {
        "source": f"vk.xml {version('vulkan-object')}, Copyright The Khronos Group Inc., Apache-2.0 OR MIT",
        "spellings": spellings,
        "c_names": {
            kind: {shorten(name): name for name in c_names[kind].values()} for kind in ("stage", "access", "layout")
        },
        "stages": {
            name("stage", stage.get("name")): {
                "queues": [
                    shorten(queue).removeprefix("VK_QUEUE_").lower()
                    for support in stage.findall("syncsupport")
                    for queue in support.attrib["queues"].split(",")
                ],
                "members": listed("stage", stage, "syncequivalent"),
            }
            for stage in registry.iterfind("sync/syncstage")
        },
        "accesses": {
            name("access", access.get("name")): {
                "stages": listed("stage", access, "syncsupport"),
                "members": listed("access", access, "syncequivalent"),
            }
            for access in registry.iterfind("sync/syncaccess")
        },
        "pipelines": [order for pipeline in registry.iterfind("sync/syncpipeline") for order in orders(pipeline)],
        "formats": {name("format", f.get("name")): describe_format(f) for f in registry.iterfind("formats/format")},
    }


def generate_api() -> dict[str, object]:
    """What only call streams need."""
    registry = fromstring(files("vulkan_object").joinpath("vk.xml").read_bytes())
    commands = registry.findall("commands/command")
    tasks = {c.findtext("proto/name") or "": c.get("tasks", "") for c in commands if "alias" not in c.attrib}
    return {
        "source": f"vk.xml {version('vulkan-object')}, Copyright The Khronos Group Inc., Apache-2.0 OR MIT",
        "aliases": {c.attrib["name"]: c.attrib["alias"] for c in commands if "alias" in c.attrib},
        "touch_memory": {name: task != "state" for name, task in tasks.items() if name.startswith("vkCmd")},
        **{kind: values_of(registry, enum) for kind, enum in ENUMS.items() if kind != "format"},
        "flags": {name: mask for enum in FLAGS for name, mask in masks_of(registry, enum).items()},
        "planes": {
            shorten(format.attrib["name"], keep_case=True): [
                [
                    shorten(p.attrib["compatible"], keep_case=True),
                    int(p.attrib["widthDivisor"]),
                    int(p.attrib["heightDivisor"]),
                ]
                for p in format.findall("plane")
            ]
            for format in registry.iterfind("formats/format[plane]")
        },
    }


def enumerants(registry: Element, enum: str) -> list[Element]:
    return [*registry.iterfind(f"enums[@name='{enum}']/enum"), *registry.iterfind(f".//enum[@extends='{enum}']")]


def masks_of(registry: Element, enum: str) -> dict[str, int]:
    """Every name: those of single bits, those of several, and aliases."""
    named = {value.attrib["name"]: value.attrib for value in enumerants(registry, enum)}

    def mask(name: str) -> int:
        given = named[name]
        if "alias" in given:
            return mask(given["alias"])
        return 1 << int(given["bitpos"]) if "bitpos" in given else int(given["value"], 0)

    return {name: mask(name) for name in named}


def values_of(registry: Element, enum: str) -> dict[int, str]:
    """Short names by bit position, or else by value."""
    numbers = {
        v: each.attrib["number"] for each in registry.iterfind("extensions/extension") for v in each.iter("enum")
    }
    found = {}
    for value in enumerants(registry, enum):
        if "offset" in value.attrib:
            number = 10**9 + (int(value.get("extnumber") or numbers[value]) - 1) * 1000 + int(value.attrib["offset"])
        elif "bitpos" in value.attrib or ("value" in value.attrib and "Flag" not in enum):
            number = int(value.get("bitpos") or value.attrib["value"])
        else:
            continue
        found[number] = shorten(value.attrib["name"])
    return dict(sorted(found.items()))


def c_names_of(registry: Element, enum: str) -> dict[str, str]:
    """Each value of `enum` and each of its aliases, shortened, with the C name that it stands for."""
    values = enumerants(registry, enum)
    aliases = {v.attrib["name"]: v.attrib["alias"] for v in values if "alias" in v.attrib}
    result = {}
    for value in values:
        target = value.attrib["name"]
        while target in aliases:
            target = aliases[target]
        result[shorten(value.attrib["name"])] = target
    return dict(sorted(result.items()))


def orders(pipeline: Element) -> list[list[str]]:
    """The logical order of a pipeline, and a further one for each unordered stage that precedes another."""
    ordered = [shorten(s.text or "") for s in pipeline if s.get("order") != "None"]
    ordered = ["ALL_TRANSFER" if stage == "TRANSFER" else stage for stage in ordered]
    side = [
        [shorten(s.text or ""), *ordered[ordered.index(shorten(s.attrib["before"])) :]]
        for s in pipeline
        if "before" in s.attrib
    ]
    return [ordered, *side]


def describe_format(format: Element) -> dict[str, object]:
    components = {c.attrib["name"]: c for c in format.findall("component")}
    return {
        "aspects": [a for letter, a in (("D", "DEPTH"), ("S", "STENCIL")) if letter in components] or ["COLOR"],
        "block_bytes": int(format.attrib["blockSize"]),
        "block_extent": [int(n) for n in format.get("blockExtent", "1,1,1").split(",")],
        "components": [
            [letter, int(c.attrib["bits"]) if c.attrib["bits"].isdigit() else 0, c.attrib["numericFormat"]]
            for letter, c in components.items()
        ],
    }


def render(value: object, depth: int = 0) -> str:
    """JSON with one table row on each line, so that a new registry gives a readable diff."""
    if not isinstance(value, dict) or depth == 2:
        return json.dumps(value)
    return "{\n" + ",\n".join(f"{json.dumps(str(k))}: {render(v, depth + 1)}" for k, v in value.items()) + "\n}"


if __name__ == "__main__":
    print(render(generate_api() if sys.argv[1:] == ["api"] else generate()))

"""`syncproof devices`."""

import contextlib

from syncproof.vulkan.adapter import Adapter, adapters
from syncproof.vulkan.device import gpus
from syncproof.vulkan.instance import Instance, Lavapipe
from syncproof.vulkan.toolchain import ADVICE, toolchain
from syncproof_model.documents import TOPOLOGIES, Document, Topology, Unavailable
from syncproof_tools.cli.common import JsonOption
from syncproof_tools.cli.output import print_json, say

# What each part of the product needs beyond Vulkan 1.3: features, and device or instance extensions.
_NEEDS = {
    "running graphs": (
        "VK_KHR_push_descriptor",
        "scalarBlockLayout",
        "vertexPipelineStoresAndAtomics",
        "fragmentStoresAndAtomics",
    ),
    "bindless tables": ("descriptorIndexing",),
    "ray tracing": ("accelerationStructure", "rayTracingPipeline"),
    "ray queries": ("rayQuery",),
    "mesh shaders": ("meshShader",),
    "swapchains": ("VK_KHR_swapchain",),
    "headless surfaces": ("VK_EXT_headless_surface",),
}


class Listing(Document, frozen=True):
    device: str
    """What `--device` takes."""
    name: str
    driver: str
    families: tuple[str, ...]
    topology: Topology | None
    """Its own: one queue of each kind."""
    topologies: tuple[str, ...]
    missing: tuple[str, ...]


def command(as_json: JsonOption = False) -> None:
    """List the test device and this machine's GPUs, with their topologies and what each lacks."""
    loader = toolchain().loader
    listings, problems = [], []
    try:
        with contextlib.closing(Instance(Lavapipe(), validate=False)) as instance:
            listings.append(_list("lavapipe", adapters(instance)[0]))
    except Unavailable as error:
        problems.append(str(error))
    with (
        contextlib.suppress(Unavailable),
        contextlib.closing(Instance(validate=False)) as instance,
    ):  # no drivers at all
        listings += [_list(str(number), adapter) for number, adapter in enumerate(gpus(instance))]
    if not listings:
        raise Unavailable(problems[0] if problems else f"There is no Vulkan device. {ADVICE}")
    try:
        Instance(Lavapipe() if listings[0].device == "lavapipe" else None).close()
    except Unavailable as error:
        problems.append(str(error))
    if as_json:
        print_json({"loader": loader, "devices": listings, "problems": problems})
        return
    for listing in listings:
        say(*_describe(listing))
    if listings[-1].device == "lavapipe":
        say("No GPU was found. One needs its vendor's Vulkan driver; nothing here needs a GPU.")
    say(f"Vulkan loader: {loader}", *problems)


def _list(device: str, adapter: Adapter) -> Listing:
    families = tuple(f"{f.index}: {f.count} x {', '.join(sorted(f.caps))}" for f in adapter.families if f.caps)
    if not adapter.has_vulkan_1_3:
        return Listing(device, adapter.name, adapter.driver, families, None, (), ("everything (Vulkan 1.3)",))
    has = adapter.features()[1] | adapter.instance.extensions
    lacks = {purpose: [name for name in names if name not in has] for purpose, names in _NEEDS.items()}
    missing = tuple(f"{purpose} ({', '.join(names)})" for purpose, names in lacks.items() if names)
    topologies = [] if adapter.is_gpu else [*TOPOLOGIES, "any other, through the test device"]
    for name, topology in TOPOLOGIES.items() if adapter.is_gpu else ():
        with contextlib.suppress(Unavailable):
            adapter.match(topology)
            topologies.append(name)
    return Listing(device, adapter.name, adapter.driver, families, adapter.topology(), tuple(topologies), missing)


def _describe(listing: Listing) -> list[str]:
    return [
        f"--device {listing.device}: {listing.name}, {listing.driver}",
        f"  families    {'; '.join(listing.families)}",
        f"  topologies  {', '.join(listing.topologies) or 'none'}",
        f"  missing     {'; '.join(listing.missing) or 'nothing'}",
    ]

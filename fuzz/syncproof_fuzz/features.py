"""What generated graphs and topologies may contain."""

from fnmatch import fnmatchcase

from msgspec.structs import replace

from syncproof_model.documents import Document, Graph, Topology

from .census import features_in, uses_in


class Features(Document, frozen=True, kw_only=True):
    """The defaults are what every adapter is sent. Turn one off to narrow, or an extension on to widen."""

    buffer_ranges: bool = True
    images: bool = True
    image_ranges: bool = True
    """Uses of some mips, layers or aspects."""
    depth_stencil: bool = True
    aspects: bool = True
    """Among those, uses that name their aspect, such as depth without stencil."""
    acceleration_structures: bool = True
    domains: bool = True
    many_queues: bool = True
    many_families: bool = True
    many_graphics_queues: bool = True
    exclusive_sharing: bool = True
    concurrent_sharing: bool = True
    double_buffering: bool = True
    concurrent_uses: bool = True
    partial_writes: bool = True
    named_layouts: bool = True
    imports: bool = True
    import_layouts: bool = True
    """Imported images in layouts other than `GENERAL`."""
    finals: bool = True
    pins: bool = True
    after: bool = True
    invalid_graphs: bool = True
    repeated_uses: bool = True
    """Tasks with several uses of one resource. The early and late tests of one pass count as one."""
    declined_uses: tuple[str, ...] = ()
    """Patterns for the names of uses that are never made, such as `depth/COPY.TRANSFER_WRITE` or `*/BLIT.*`."""

    aliasing: bool = False
    """The option `alias`. A compiler may alias unasked; its plans are then judged with their `memory`."""
    shorthand: bool = False
    """Group names such as `SHADER_READ`, full C names, and `needs` or `caps` that leave out what is implied."""
    rare_uses: bool = False
    """Stages and layouts of extensions, huge buffers, `final` on transients, one subresource in two roles at once."""
    options: bool = False
    """Every option of the reference compiler, not `alias` alone."""
    frames: bool = False
    """Repeating plans, `once`, and the previous copy of a double-buffered resource."""
    in_flight: bool = False
    """Repeating plans alone."""
    depth_passes: bool = False
    """Uses that `clears` depth first, and depth resolves."""
    swapchain: bool = False
    host: bool = False
    completions: bool = False
    """Outside work that tasks await, and parts of an import that start in a state of their own."""
    handoffs: bool = False
    sets: bool = False
    versions: bool = False
    hints: bool = False
    joins: bool = False
    recovery: bool = False
    foreign_plans: bool = False
    """It submits any right plan, not only those that it compiled."""

    runnable: bool = False
    """Only what the test device has a real command for."""
    concurrent_across_stages: bool = False
    """Any two concurrent writes need no order, so each graph that has some says so."""
    executes: bool = False
    """It executes graphs on Vulkan, in place of compiling them to plans."""

    def __and__(self, other: "Features") -> "Features":
        """What both allow. Either one imposes a restriction."""
        both = {name: getattr(self, name) and getattr(other, name) for name in SWITCHES}
        either = {name: getattr(self, name) or getattr(other, name) for name in _RESTRICTIONS}
        return Features(**both | either, declined_uses=self.declined_uses + other.declined_uses)

    def allows(self, graph: Graph, topology: Topology) -> bool:
        """Whether a valid graph and its topology stay within these features."""
        if self.declined_uses and any(map(self.declines, uses_in(graph))):
            return False
        return all(getattr(self, name) for name in features_in(graph, topology))

    def declines(self, use_name: str) -> bool:
        return any(fnmatchcase(use_name, pattern) for pattern in self.declined_uses)


_RESTRICTIONS = ("runnable", "concurrent_across_stages", "executes")
SWITCHES = tuple(name for name in Features.__struct_fields__ if name not in (*_RESTRICTIONS, "declined_uses"))
"""Each of them adds to what is generated."""

CONTRACT = Features()
EVERYTHING = replace(CONTRACT, **dict.fromkeys(SWITCHES, True))
RUNNABLE = replace(EVERYTHING, runnable=True)
EXECUTED = Features(
    executes=True,
    aliasing=True,
    acceleration_structures=False,
    domains=False,
    many_queues=False,
    concurrent_sharing=False,
    double_buffering=False,
    named_layouts=False,
    import_layouts=False,
    finals=False,
    pins=False,
    after=False,
    invalid_graphs=False,
    repeated_uses=False,
)
"""Where an adapter that executes starts: with no field that the simplest such adapter could not just ignore."""

"""What generated graphs and topologies may contain."""

from msgspec.structs import replace

from syncproof_model.documents import Document, Graph, Topology

from .census import features_in


class Features(Document, frozen=True, kw_only=True):
    """The defaults are what the contract defines. Turn one off to narrow, or an extension on to widen."""

    buffer_ranges: bool = True
    images: bool = True
    image_ranges: bool = True
    """Uses of some mips, layers or aspects."""
    depth_stencil: bool = True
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

    def __and__(self, other: "Features") -> "Features":
        """What both allow. `runnable` is a restriction, so either one imposes it."""
        both = {name: getattr(self, name) and getattr(other, name) for name in self.__struct_fields__}
        return Features(**both | {"runnable": self.runnable or other.runnable})

    def allows(self, graph: Graph, topology: Topology) -> bool:
        """Whether a valid graph and its topology stay within these features."""
        return all(getattr(self, name) for name in features_in(graph, topology))


CONTRACT = Features()
EVERYTHING = replace(Features(**dict.fromkeys(Features.__struct_fields__, True)), runnable=False)
RUNNABLE = replace(EVERYTHING, runnable=True)

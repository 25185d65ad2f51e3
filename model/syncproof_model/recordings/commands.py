"""A command buffer: the operations that its commands have come to so far, and the state that they have set."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from msgspec import Struct, field

from ..calls import Call
from ..documents import Queue as Family
from ..trace import ops
from .descriptors import Descriptors, DescriptorSet
from .launches import Push
from .pipelines import UNKNOWN, Pipeline, State
from .program import Device, Handles, Part, Program, lowers
from .resources import Slice
from .shaders import Shader
from .steps import Labels, Step, Unseen
from .values import Args, each

if TYPE_CHECKING:
    from .attachments import Instance


class Execution(NamedTuple):
    """Where a command buffer runs."""

    queue: ops.Queue
    start: ops.Open | None = None
    """Of one that is judged alone: its start, before which any event may have been set."""
    events: dict[object, Any] | None = None
    """The state of those that it uses, if it is judged alone."""


Late = Callable[[Execution], Iterable[ops.Op]]
"""What a command comes to depends on the state at submission."""


class BindPoint(Struct):
    pipeline: Pipeline = UNKNOWN
    shaders: dict[str, Shader] = field(default_factory=dict)
    sets: dict[int, tuple[DescriptorSet, tuple[int, ...]]] = field(default_factory=dict)
    """Each with its dynamic offsets."""


class Bound:
    """The state that a secondary command buffer does not inherit."""

    def __init__(self) -> None:
        self.graphics, self.compute, self.rays = BindPoint(), BindPoint(), BindPoint()
        self.points = {
            "VK_PIPELINE_BIND_POINT_GRAPHICS": self.graphics,
            "VK_PIPELINE_BIND_POINT_COMPUTE": self.compute,
            "VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR": self.rays,
        }
        self.dynamic: State = {}
        self.stencil: dict[tuple[str, str], Any] = {}
        """The dynamic state of its test, by face and field."""
        self.pushes: tuple[Push, ...] = ()
        self.vertices: dict[int, Slice | None] = {}
        self.strides: dict[int, int] = {}
        self.indices: tuple[Slice, int] | None = None
        """With the bytes of one index."""
        self.feedback: dict[int, Slice | None] = {}
        self.captures = False
        self.raster: Any = None
        """What `draws` has worked out from the pipeline and the dynamic state."""


_NO_CALL = Call(-1, "", 0, None, {})


class CommandBuffer:
    def __init__(self, program: Program, device: Device, family: Family, *, is_secondary: bool) -> None:
        self.program, self.device, self.family, self.is_secondary = program, device, family, is_secondary
        self.descriptor_sets = program.part(Descriptors).sets
        self.start()

    def start(self) -> None:
        """It is recorded anew. What has been submitted keeps the old operations."""
        self.call = _NO_CALL
        """The one that is being lowered."""
        self.ops: list[ops.Op | Late] = []
        self.has_late = self.has_run = False
        self.transfers: list[tuple[ops.Entry, Step]] = []
        self.calls: list[Call] = []
        """Of a secondary command buffer. They are lowered where they are executed."""
        self.bound = Bound()
        self.condition: ops.Use | None = None
        self.instance: Instance | None = None
        self.track = 0
        self.labels: Labels = ()
        self.closed = 0
        self.executed_by: int | None = None
        self.unseen = Unseen()
        self.done: set[object] = set()
        """Accesses that have been made since the last dependency, and that a draw or dispatch need not make again."""

    def step(self, part: str = "") -> Step:
        call, instance = self.call, self.instance
        begun, subpass = (instance.index, instance.subpass) if instance else (None, None)
        return Step(call.index, call.name, self.labels, self.closed, part, begun, subpass, self.executed_by)

    def add(self, *added: ops.Op) -> None:
        self.ops += added
        self.done = set()

    def add_late(self, late: Late) -> None:
        self.ops.append(late)
        self.has_late, self.done = True, set()

    def work(self, uses: Iterable[ops.Use], part: str = "") -> None:
        if made := tuple(use for use in uses if use.spans):
            self.add(ops.Work(self.step(part), made, self.track))

    def miss(self, reason: str, *, only_reads: bool = False, only_buffers: bool = False) -> None:
        """The command makes accesses that are not known."""
        notes = self.program.notes
        if not (notes.observer and notes.observer.answers_for(self, reason)):
            self.unseen += Unseen() if only_reads else Unseen(1, not only_buffers)
            notes.unchecked[reason] += 1
        self.program.notes.missed.add(reason)

    def flaw(self, rule: str, text: str, fix: str, about: Any = None) -> None:
        self.program.notes.flaw(rule, text, fix, self.step(), about=about)

    def at(self, address: int | str, size: int | None = None) -> Slice | None:
        """Where a device address leads."""
        found = self.program.addresses.find(address, size)
        if found is None and address not in (0, "0x0") and size != 0:
            self.miss("an address that leads to no buffer whose address the program asked for", only_buffers=True)
        return found


Command = Callable[[CommandBuffer, Args], None]
F = TypeVar("F", bound=Command)
COMMANDS: dict[str, Command] = {}


def records(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        COMMANDS.update(dict.fromkeys((f"vkCmd{name}" for name in names), function))
        return function

    return register


class Pool(Struct):
    device: Device
    family: Family
    buffers: set[int] = field(default_factory=set)


class CommandBuffers(Part):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.pools: Handles[Pool] = Handles("command pool")
        self.buffers: Handles[CommandBuffer] = Handles("command buffer")
        self.on_unused: Callable[[CommandBuffer], None] = lambda _: None
        """Takes one that is given up without ever having run."""
        self.lower: Callable[[CommandBuffer, Call], None]

    def reset(self, buffer: CommandBuffer) -> None:
        if (buffer.ops or buffer.calls) and not buffer.has_run:
            self.on_unused(buffer)
        if buffer.call is not _NO_CALL or buffer.calls or buffer.has_run:  # a pool's reset meets many that are unused
            buffer.start()


@lowers("CreateCommandPool")
def _create_pool(program: Program, call: Call) -> None:
    device, number = program.devices[call.args["device"]], call.args["pCreateInfo"]["queueFamilyIndex"]
    family = device.families.get(number) or Family(f"family {number}", number, ("graphics", "compute"))
    program.part(CommandBuffers).pools[call.args["pCommandPool"]] = Pool(device, family)


@lowers("AllocateCommandBuffers")
def _allocate(program: Program, call: Call) -> None:
    state, info = program.part(CommandBuffers), call.args["pAllocateInfo"]
    pool, is_secondary = state.pools[info["commandPool"]], info["level"].endswith("SECONDARY")
    for handle in each(call.args, "pCommandBuffers"):
        state.buffers[handle] = CommandBuffer(program, pool.device, pool.family, is_secondary=is_secondary)
        pool.buffers.add(handle)


@lowers("BeginCommandBuffer", "ResetCommandBuffer")
def _reset(program: Program, call: Call) -> None:
    state = program.part(CommandBuffers)
    state.reset(state.buffers[call.args["commandBuffer"]])


@lowers("ResetCommandPool", "DestroyCommandPool", "FreeCommandBuffers")
def _give_up(program: Program, call: Call) -> None:
    state, args = program.part(CommandBuffers), call.args
    if pool := state.pools.get(args["commandPool"]):
        for handle in pool.buffers.intersection(
            each(args, "pCommandBuffers") if "pCommandBuffers" in args else pool.buffers
        ):
            state.reset(state.buffers[handle])
            if call.name != "vkResetCommandPool":
                pool.buffers.remove(handle)
                del state.buffers[handle]
        if call.name == "vkDestroyCommandPool":
            del state.pools[args["commandPool"]]


@records("ExecuteCommands")
def _execute(buffer: CommandBuffer, args: Args) -> None:
    state, outer = buffer.program.part(CommandBuffers), buffer.executed_by
    buffer.executed_by = buffer.call.index if outer is None else outer
    for secondary in [state.buffers[handle] for handle in each(args, "pCommandBuffers")]:
        calls, secondary.calls, secondary.has_run = secondary.calls, [], True  # so that it cannot execute itself
        buffer.bound, buffer.done = Bound(), set()
        for call in calls:
            state.lower(buffer, call)
        secondary.calls, buffer.bound = calls, Bound()
    buffer.executed_by = outer


@records("BeginDebugUtilsLabelEXT", "DebugMarkerBeginEXT")
def _begin_label(buffer: CommandBuffer, args: Args) -> None:
    name = args["pLabelInfo"]["pLabelName"] if "pLabelInfo" in args else args["pMarkerInfo"]["pMarkerName"]
    buffer.labels, buffer.done = (*buffer.labels[-63:], str(name or "")), set()
    if observer := buffer.program.notes.observer:
        observer.labelled(buffer)


@records("EndDebugUtilsLabelEXT", "DebugMarkerEndEXT")
def _end_label(buffer: CommandBuffer, _: Args) -> None:
    if observer := buffer.program.notes.observer:
        observer.label_ends(buffer)
    buffer.closed += not buffer.labels
    buffer.labels, buffer.done = buffer.labels[:-1], set()

"""The choices that a graph offers. None changes what a frame computes."""

from collections.abc import Sequence
from dataclasses import dataclass

from syncproof.authoring.commands.interface import Callback
from syncproof.compiler.options import PacketPolicy
from syncproof.runtime.declaring.callbacks import require_signature
from syncproof.vulkan.memory import BLOCK_SIZE
from syncproof_model.documents import InvalidInput
from syncproof_model.documents.base import MOST_FRAMES_IN_FLIGHT

Color = tuple[float, float, float, float]


@dataclass(frozen=True, kw_only=True)
class GraphOptions:
    frames_in_flight: int = 2
    alias: bool = False
    """Transient resources that are not live together share memory."""
    optimize_lifetimes: bool = True
    """With `alias`, order the tasks for little memory."""
    reorder: bool = True
    """False: callbacks are called, and every queue runs its tasks, in the order declared."""
    default_queue: str | None = None
    """Tasks without a pin run here if they can, in place of automatic placement."""
    crossing_cost: float | None = None
    """What a wait between queues costs, in the units of `costs`. None: time frames, and keep the faster placement."""
    explicit_submit: bool = False
    """A conflict between queues with no `submit_point` between its tasks is an error."""
    packets: PacketPolicy = "fewest"
    """The compiler's option of this name: how tasks are grouped into submissions."""
    image_barriers: bool = True
    """False: global barriers serve for images where they can. Some GPUs flush image caches only for image barriers."""
    ring_size: int = 128 << 10
    """The bytes that `task.allocate` can give out in one frame."""
    block_size: int = BLOCK_SIZE
    """The most bytes in one allocation, unless one resource or one heap of aliases needs more."""
    image_usage: Sequence[str] = ()
    """Further usage flags for every image that the graph makes, such as a debugger needs."""
    labels: bool = True
    """Debug labels around the graph, each batch and each task. Objects always have their resource's name."""
    label_colors: tuple[Color, Color, Color] = ((0.46, 0.33, 0.67, 1), (0.56, 0.43, 0.77, 1), (0.66, 0.53, 0.87, 1))
    """Of the graph, of a batch and of a task."""
    pre_task: Callback | None = None
    post_task: Callback | None = None
    """Called with the interface around every task, built-in ones too."""
    timestamps: bool = False
    """Measure each task on the device, for `graph.timings()`."""
    retries: int = 0
    """How often a submission that the driver rejects is offered again."""

    def __post_init__(self) -> None:
        require_signature(self.pre_task, "pre_task", "task")
        require_signature(self.post_task, "post_task", "task")
        if not 1 <= self.frames_in_flight <= MOST_FRAMES_IN_FLIGHT:
            raise InvalidInput(f"`frames_in_flight` lies between 1 and {MOST_FRAMES_IN_FLIGHT}")
        if min(self.ring_size, self.block_size, self.retries) < 0:
            raise InvalidInput("`ring_size`, `block_size` and `retries` cannot be negative")

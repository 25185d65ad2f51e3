"""A frame over three queues and the host, with a written-out plan, and real commands for it."""

from dataclasses import replace

from syncproof.runtime import Callbacks, Declaration
from syncproof.vulkan.api import lib, new
from syncproof.vulkan.memory import Memory
from syncproof.vulkan.resources import Buffer, Image
from syncproof_model.documents import (
    TOPOLOGIES,
    Barrier,
    Command,
    Graph,
    Packet,
    Plan,
    Repeat,
    Resource,
    Signal,
    Task,
    Use,
    Wait,
)

DISCRETE = TOPOLOGIES["discrete"]
READ, WRITE, ALL = ("TRANSFER_READ",), ("TRANSFER_WRITE",), ("ALL_COMMANDS",)
SIZE = 64
FULL = Barrier(src_stages=ALL, src_access=("MEMORY_WRITE",), dst_stages=ALL, dst_access=("MEMORY_READ", "MEMORY_WRITE"))


def packet(queue, *commands, waits=(), signal=None, **more):
    """Commands are task ids and barriers; waits may be `(queue, value)`; `signal` may be a value."""
    return Packet(
        queue,
        tuple(Wait(*wait) if isinstance(wait, tuple) else wait for wait in waits),
        tuple(Command(c) if isinstance(c, str) else Command(barriers=(c,)) for c in commands),
        Signal(signal) if isinstance(signal, int) else signal,
        **more,
    )


def idle_graph(*tasks, **more):
    """Tasks that use nothing."""
    return Graph((), tuple(Task(task) for task in tasks), **more)


def plan_of(*packets, **more):
    return Plan(DISCRETE.queues, packets, **more)


GRAPH = Graph(
    (
        Resource("seed", "buffer", SIZE),
        Resource("middle", "buffer", SIZE, sharing="concurrent"),
        Resource("picture", "image", format="R32_UINT", extent=(4, 4, 1), lifetime="persistent"),
        Resource("result", "buffer", 2 * SIZE, lifetime="persistent", sharing="concurrent"),
    ),
    (
        Task("fill", (Use("seed", "CLEAR", WRITE),), ("transfer",)),
        Task("clear", (Use("picture", "CLEAR", WRITE),), ("graphics",)),
        Task("relay", (Use("seed", "COPY", READ), Use("middle", "COPY", WRITE)), ("compute",)),
        Task("gather", (Use("middle", "COPY", READ), Use("result", "COPY", WRITE, bytes=(0, SIZE))), ("graphics",)),
        Task("grab", (Use("picture", "COPY", READ), Use("result", "COPY", WRITE, bytes=(SIZE, SIZE))), ("graphics",)),
        Task("look", (Use("result", "HOST", ("HOST_READ",)),)),
        Task("mend", recovery=True),
    ),
)
TASKS = [task.id for task in GRAPH.tasks if not task.recovery]

_TRANSFER = {"resource": "seed", "src_family": 2, "dst_family": 1}
PLAN = plan_of(
    packet("copy0", "fill", Barrier(**_TRANSFER, src_stages=("CLEAR",), src_access=WRITE), signal=1),
    packet(
        "gfx0",
        Barrier("picture", ALL, (), ("CLEAR",), WRITE, "UNDEFINED", "GENERAL"),
        "clear",
        signal=1,
    ),
    packet(
        "comp0",
        Barrier(**_TRANSFER, dst_stages=("COPY",), dst_access=READ),
        "relay",
        waits=[("copy0", 1)],
        signal=1,
    ),
    packet(
        "gfx0",
        FULL,
        "gather",
        "grab",
        Barrier(None, ("COPY",), WRITE, ("HOST",), ("HOST_READ",)),
        waits=[("comp0", 1)],
        signal=2,
    ),
    packet("host", "look", waits=[("gfx0", 2)]),
    repeat=Repeat(2),
    recovery=(packet("gfx0", "mend", join=True),),
)


class Scene:
    """GRAPH's resources on a device. Each frame writes `self.stamp`, and `seen` lists what the host then read."""

    def __init__(self, device):
        self.device, self.stamp, self.seen = device, 0, []
        usage = ["TRANSFER_SRC", "TRANSFER_DST"]
        self.resources = {
            r.id: Buffer(device, r.size, usage, concurrent=r.sharing == "concurrent")
            if r.size
            else Image(device, r.format, r.extent, usage)
            for r in GRAPH.resources
        }
        self.memory = Memory(device, self.resources.values(), "host")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.memory.free()

    def declare(self, wrap=lambda _task, callbacks: callbacks):
        code = {task: wrap(task, Callbacks(getattr(self, task))) for task in TASKS}
        return Declaration(GRAPH, code | {"mend": wrap("mend", Callbacks())})

    def run(self, scheduler, program, **options):
        """One frame, whose data must be right."""
        self.stamp += 1
        frame = scheduler.execute(program, self.resources, **options)
        assert self.seen.pop() == [self.stamp] * (SIZE // 4) + [self.stamp + 1000] * (SIZE // 4)
        return frame

    def fill(self, recorder):
        self.device.vk.vkCmdFillBuffer(recorder.command_buffer, recorder.resource("seed").handle, 0, SIZE, self.stamp)

    def clear(self, recorder):
        colour = new("VkClearColorValue", uint32=[self.stamp + 1000] * 4)
        whole = new("VkImageSubresourceRange", aspectMask=lib.VK_IMAGE_ASPECT_COLOR_BIT, levelCount=1, layerCount=1)
        image = recorder.resource("picture").handle
        self.device.vk.vkCmdClearColorImage(
            recorder.command_buffer, image, lib.VK_IMAGE_LAYOUT_GENERAL, colour, 1, whole
        )

    def relay(self, recorder):
        copy(self.device, recorder, "seed", "middle")

    def gather(self, recorder):
        copy(self.device, recorder, "middle", "result")

    def grab(self, recorder):
        layers = (lib.VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1)
        region = new("VkBufferImageCopy", bufferOffset=SIZE, imageSubresource=layers, imageExtent=(4, 4, 1))
        image, buffer = recorder.resource("picture").handle, recorder.resource("result").handle
        self.device.vk.vkCmdCopyImageToBuffer(
            recorder.command_buffer, image, lib.VK_IMAGE_LAYOUT_GENERAL, buffer, 1, region
        )

    def look(self, recorder):
        self.seen.append(recorder.resource("result").mapped.cast("I").tolist())


def copy(device, recorder, source, target, previous=False):
    handles = recorder.resource(source, previous).handle, recorder.resource(target).handle
    device.vk.vkCmdCopyBuffer(recorder.command_buffer, *handles, 1, new("VkBufferCopy", size=SIZE))


def observed(log):
    """For `Scene.declare`: log how each task ends."""
    return lambda task, callbacks: replace(
        callbacks,
        accepted=lambda _token: log.append((task, "accepted")),
        discarded=lambda: log.append((task, "discarded")),
    )

"""Swapchains. The presentation engine has a queue of its own for each image, which reads it until it is acquired."""

from collections.abc import Callable

from ..calls import Call
from ..tables.layouts import UNDEFINED
from ..trace import ops
from ..trace.scopes import EVERYTHING, NOTHING
from .objects import begin_image, new_image
from .program import Part, Program, lowers, step_of
from .queues import Queues
from .resources import Image
from .signals import Batch, Line, Signal, Swapchain
from .steps import Run
from .values import Args, chained, each

_PRESENT = ops.Effect(EVERYTHING, NOTHING, "present")
_IN_USE = ops.Effect(EVERYTHING, NOTHING, "outside")
_SLOTS = 8
"""Swapchains take turns with this many sets of queues, so that a long run of resizes costs no more than a short one."""


class Displays(Part):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.made = 0
        self._queues: dict[object, ops.Queue] = {}

    def of(self, swapchain: Swapchain, index: int, family: int | None) -> ops.Queue:
        return self._queues.setdefault(
            (swapchain.slot, index, family), ops.Queue("the presentation engine", -1, family)
        )


@lowers("CreateSwapchainKHR", "CreateSharedSwapchainsKHR")
def _create(program: Program, call: Call) -> None:
    args, queues, displays = call.args, program.part(Queues), program.part(Displays)
    given = zip(each(args, "pSwapchains"), each(args, "pCreateInfos"), strict=False)
    for handle, info in [(args["pSwapchain"], args["pCreateInfo"])] if "pSwapchain" in args else given:
        taken = {swapchain.slot for swapchain in queues.swapchains.values()}
        displays.made += 1
        slot = next(n for n in range(displays.made % _SLOTS, _SLOTS + len(taken) + 1) if n not in taken)
        queues.swapchains[handle] = Swapchain(_maker(program, call, info), slot, "SHARED" in info["presentMode"])


def _maker(program: Program, call: Call, info: Args) -> Callable[[], Image]:
    device = program.devices[call.args["device"]]
    shape = {"format": info["imageFormat"], "extent": info["imageExtent"], "sharingMode": info["imageSharingMode"]}
    shape |= {"mipLevels": 1, "arrayLayers": info["imageArrayLayers"]}

    def make() -> Image:
        image = new_image(program, call, shape, "swapchain image")
        image.is_lent = True
        begin_image(program, device, image, UNDEFINED)
        return image

    return make


@lowers("GetSwapchainImagesKHR")
def _get_images(program: Program, call: Call) -> None:
    swapchain = program.part(Queues).swapchains[call.args["swapchain"]]
    for index, handle in enumerate(each(call.args, "pSwapchainImages")):
        program.images[handle] = swapchain.image(index)


@lowers("DestroySwapchainKHR")
def _destroy(program: Program, call: Call) -> None:
    queues = program.part(Queues)
    if swapchain := queues.swapchains.pop(call.args["swapchain"], None):
        for image in swapchain.images.values():
            queues.destroy(image.number)


@lowers("AcquireNextImageKHR", "AcquireNextImage2KHR")
def _acquire(program: Program, call: Call) -> None:
    if call.result in ("VK_TIMEOUT", "VK_NOT_READY"):
        return
    queues, info, step, index = (
        program.part(Queues),
        call.args.get("pAcquireInfo", call.args),
        step_of(call),
        call.args["pImageIndex"],
    )
    swapchain = queues.swapchains[info["swapchain"]]
    image = swapchain.image(index)
    display = swapchain.displays.setdefault(index, program.part(Displays).of(swapchain, index, None))
    promised = queues.promise(step, info["semaphore"], 0) if info.get("semaphore") else None
    if promised:  # the wait before it must have run by the time of this call
        queues.on_host(queues.require_turn(promised[0], step))
    _begin(queues, display, Batch(step, [], queues.host_point(), lambda *_: None))
    if not program.source.restoring:
        program.out.append(ops.Barrier(step, ((_IN_USE, image.number, image.whole),)))
    if promised:
        queues.signal(display, *promised, EVERYTHING)
    if info.get("fence"):
        fence = queues.fences[info["fence"]]
        fence.signal, fence.is_signalled = Signal(step, open=(signal := ops.Open(step, EVERYTHING))), False
        program.out.append(signal)


@lowers("QueuePresentKHR")
def _present(program: Program, call: Call) -> None:
    """It is queued even where the surface turns it down."""
    queues, info, step = program.part(Queues), call.args["pPresentInfo"], step_of(call)
    line = queues.lines[call.args["queue"]]
    swapchains = [queues.swapchains[handle] for handle in each(info, "pSwapchains")]
    images = [(each, n, each.image(n)) for each, n in zip(swapchains, info.get("pImageIndices") or (), strict=True)]
    handles = each(chained(info, "SWAPCHAIN_PRESENT_FENCE_INFO"), "pFences")
    signals = [Signal(step) for _ in images]
    for handle, signal in zip(handles, signals, strict=False):
        if handle:
            queues.fences[handle].signal, queues.fences[handle].is_signalled = signal, False

    def run(line: Line, batch: Batch) -> None:
        for (swapchain, index, image), signal in zip(images, signals, strict=True):
            display = swapchain.displays[index] = program.part(Displays).of(swapchain, index, line.queue.family)
            line.displays[display] = None
            _begin(queues, display, batch)
            if handles:  # such a fence tells that the semaphores have been waited for, and not that the image is free
                signal.open = ops.Open(step, EVERYTHING)
                program.out.append(signal.open)
            if swapchain.is_shared:
                program.notes.unchecked["an image that the presentation engine and the program share"] += 1
            elif not program.source.restoring:
                program.out.append(ops.Barrier(step, ((_PRESENT, image.number, image.whole),)))

    waits = [queues.wait(step, handle, 0, EVERYTHING) for handle in each(info, "pWaitSemaphores")]
    queues.submit(line, Batch(step, waits, queues.host_point(), run))


def _begin(queues: Queues, display: ops.Queue, batch: Batch) -> None:
    queues.begin(display, batch, Run(None, (), queues.unseen, queues.unseen))
    if batch.host:
        queues.program.out.append(ops.Close(None, (batch.host,), EVERYTHING))

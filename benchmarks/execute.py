"""What the scheduler adds to a frame: `execute` against the same Vulkan calls made by hand, with prebuilt structures.

Both run the `frame` workload's plan on lavapipe without the validation layer, two frames in flight. A task either binds
a pipeline, pushes constants and dispatches no groups, or makes one `vkCmdFillBuffer` of four bytes, which is about the
least that a task can do. Lavapipe has one queue, so the `discrete` plan has all three of its timelines on that queue.
The test device would add its own Python to both sides, and flatter the ratio.

"caller" is the CPU time of the calling thread. "process" adds the driver's thread, which runs the commands.

    python -m benchmarks.execute [TASKS]
"""

import itertools
import statistics
import sys
import time
from collections import deque
from collections.abc import Callable

from benchmarks.workloads import make
from syncproof.compiler import Options, compile_graph
from syncproof.runtime import Callbacks, Declaration, Recorder, Scheduler
from syncproof.vulkan.api import NULL, ffi, lib, new, output
from syncproof.vulkan.backend import VulkanBackend
from syncproof.vulkan.backend_barriers import VulkanBarrierCall
from syncproof.vulkan.device import Device
from syncproof.vulkan.memory import Memory
from syncproof.vulkan.pipelines import compute_pipeline, pipeline_layout
from syncproof.vulkan.resources import Buffer, Image
from syncproof.vulkan.shaders import compile_glsl
from syncproof_model.documents import TOPOLOGIES, Graph, Plan, from_builtins, resolve_graph

IN_FLIGHT, ROUNDS, FRAMES = 2, 41, 50
CLOCKS = {"caller": time.thread_time, "process": time.process_time}
COMPUTE, ALL_STAGES = lib.VK_PIPELINE_BIND_POINT_COMPUTE, lib.VK_SHADER_STAGE_ALL
SHADER = "#version 460\nvoid main() {}"
Frame = Callable[[], object]


class Work:
    """What every task records."""

    def __init__(self, device: Device, kind: str) -> None:
        self.dispatches = kind == "dispatch"
        self.target = Memory(device, [Buffer(device, 4, ["TRANSFER_DST"])]).resources[0].handle
        self.layout = pipeline_layout(device, push_constant_size=16)
        self.pipeline = compute_pipeline(device, self.layout, compile_glsl(SHADER, "comp"))
        self.constants = ffi.new("uint32_t[4]")
        vk = device.vk
        self.commands = vk.vkCmdFillBuffer, vk.vkCmdBindPipeline, vk.vkCmdPushConstants, vk.vkCmdDispatch


def main(tasks: int = 100) -> None:
    graph = from_builtins(make("frame", tasks, 0), Graph)
    print(f"{'task':10}{'topology':10}{'packets':>8}{'CPU of':>9}{'raw µs':>9}{'execute µs':>12}{'ratio':>7}")
    for kind, name in itertools.product(("dispatch", "fill"), ("single", "discrete")):
        plan = compile_graph(graph, TOPOLOGIES[name], Options(in_flight=IN_FLIGHT))
        with Device(choice="lavapipe", validate=False) as device, Scheduler(_backend(device, name)) as scheduler:
            resources, work = _resources(device, graph), Work(device, kind)
            Memory(device, resources.values())
            frames = _by_hand(device, graph, plan, resources, work), _scheduled(scheduler, graph, plan, resources, work)
            for label, clock in CLOCKS.items():
                rounds = [[_time(frame, clock) for frame in frames] for _ in range(ROUNDS)]
                raw, ours = (statistics.median(times) * 1e6 for times in zip(*rounds, strict=True))
                print(f"{kind:10}{name:10}{len(plan.frame(1)):8}{label:>9}{raw:9.0f}{ours:12.0f}{ours / raw:7.2f}")


def _time(frame: Frame, clock: Callable[[], float]) -> float:
    start = clock()
    for _ in range(FRAMES):
        frame()
    return (clock() - start) / FRAMES


def _backend(device: Device, topology: str) -> VulkanBackend:
    """Every queue of the topology is the one real queue. A plan's waits follow its signals, so that cannot hang."""
    (real,) = device.queues.values()
    device.topology = TOPOLOGIES[topology]
    device.queues = {queue.id: real for queue in device.topology.queues}
    device.family = lambda _number: real.family
    return VulkanBackend(device)


def _resources(device: Device, graph: Graph) -> dict[str, Buffer | Image]:
    """Barriers name them, and nothing reads them, so they are as small as their ranges allow."""
    usage = ["TRANSFER_DST"]
    return {
        r.id: Buffer(device, r.size, usage)
        if r.size
        else Image(device, r.format, (1 << r.mips, 1, 1), usage, mips=r.mips, layers=r.layers)
        for r in graph.resources
    }


def _scheduled(scheduler: Scheduler, graph: Graph, plan: Plan, resources: dict, work: Work) -> Frame:
    fill, bind, push, dispatch = work.commands
    target, layout, pipeline, constants = work.target, work.layout, work.pipeline, work.constants

    def compute(recorder: Recorder) -> None:
        commands = recorder.command_buffer
        bind(commands, COMPUTE, pipeline)
        push(commands, layout, ALL_STAGES, 0, 16, constants)
        dispatch(commands, 0, 0, 0)

    callbacks = Callbacks(
        compute if work.dispatches else lambda recorder: fill(recorder.command_buffer, target, 0, 4, 0)
    )
    program = scheduler.admit(Declaration(graph, {task.id: callbacks for task in graph.tasks}), plan)
    return lambda: scheduler.execute(program, resources)


def _by_hand(device: Device, graph: Graph, plan: Plan, resources: dict, work: Work) -> Frame:
    """The steady frame, with one set of command buffers and structures for each frame in flight."""
    packets, resolved = plan.frame(1), resolve_graph(graph)
    timeline = new("VkSemaphoreTypeCreateInfo", semaphoreType=lib.VK_SEMAPHORE_TYPE_TIMELINE)
    queues = sorted({packet.queue for packet in packets})
    semaphores = {queue: device.create("Semaphore", new("VkSemaphoreCreateInfo", pNext=timeline)) for queue in queues}
    stride = len(packets) + max(packet.signal.value for packet in packets if packet.signal) if len(packets) > 1 else 1
    calls = []

    def lowered(barriers: tuple) -> object:
        calls.append(call := VulkanBarrierCall(device, resolved, barriers))
        for entry, barrier in enumerate(barriers):
            if barrier.resource:
                call.bind(entry, resources[barrier.resource])
        return call.info

    def operation(queue: str) -> object:
        stages = lib.VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT
        return new("VkSemaphoreSubmitInfo", semaphore=semaphores[queue], stageMask=stages)

    def slot() -> tuple:
        prepared, last = [], dict.fromkeys(queues, 0)
        for packet in packets:
            reusable = lib.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT
            pool = device.create("CommandPool", new("VkCommandPoolCreateInfo", flags=reusable))
            allocation = new("VkCommandBufferAllocateInfo", commandPool=pool, commandBufferCount=1)
            commands = output("VkCommandBuffer", device.vk.vkAllocateCommandBuffers, device.handle, allocation)
            info = new(
                "VkSubmitInfo2",
                pWaitSemaphoreInfos=[operation(wait.queue) for wait in packet.waits],
                pCommandBufferInfos=[new("VkCommandBufferSubmitInfo", commandBuffer=commands)],
                pSignalSemaphoreInfos=[operation(packet.queue)],
            )
            last[packet.queue] = packet.signal.value if packet.signal else last[packet.queue] + 1
            values = [
                (info.pWaitSemaphoreInfos[n], w.value - w.frames_ago * stride) for n, w in enumerate(packet.waits)
            ]
            values.append((info.pSignalSemaphoreInfos[0], last[packet.queue]))
            script = [command.barriers and lowered(command.barriers) for command in packet.commands]
            prepared.append((commands, script, info, values))
        finish = new("VkSemaphoreWaitInfo", pSemaphores=[semaphores[q] for q in queues], pValues=[0] * len(queues))
        return prepared, finish, list(last.values())

    slots = deque(slot() for _ in range(IN_FLIGHT))
    names = "BeginCommandBuffer", "CmdPipelineBarrier2", "EndCommandBuffer", "QueueSubmit2", "WaitSemaphores"
    begin, barrier, end, submit, wait = (device.vk.unchecked(f"vk{name}") for name in names)
    fill, bind, push, dispatch = work.commands
    target, layout, pipeline, constants = work.target, work.layout, work.pipeline, work.constants
    one_time = new("VkCommandBufferBeginInfo", flags=lib.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT)
    queue, dispatches, base = device.queues["gfx0"].handle, work.dispatches, 0

    def frame() -> None:
        nonlocal base
        slots.rotate()
        prepared, finish, last = slots[0]
        wait(device.handle, finish, 10**10)
        for commands, script, _, _ in prepared:
            begin(commands, one_time)
            for call in script:
                if call is not None:
                    barrier(commands, call)
                elif dispatches:
                    bind(commands, COMPUTE, pipeline)
                    push(commands, layout, ALL_STAGES, 0, 16, constants)
                    dispatch(commands, 0, 0, 0)
                else:
                    fill(commands, target, 0, 4, 0)
            end(commands)
        for _, _, info, values in prepared:
            for entry, value in values:
                entry.value = base + value if base + value > 0 else 0
            submit(queue, 1, info, NULL)
        finish.pValues[0 : len(last)] = [base + value for value in last]
        base += stride

    return frame


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

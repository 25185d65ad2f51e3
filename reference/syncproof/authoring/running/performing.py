"""What the runtime calls for each task: its labels, its switch, and the user's callbacks."""

from collections.abc import Callable
from typing import Any

from syncproof.authoring.commands.interface import TaskInterface
from syncproof.authoring.commands.recorder import CommandRecorder
from syncproof.authoring.declaring.options import GraphOptions
from syncproof.authoring.declaring.tasks import NO_OBSERVERS
from syncproof.authoring.errors import in_task
from syncproof.authoring.lowering.document import Lowered
from syncproof.authoring.uses.resolver import FrameState, Prepared
from syncproof.runtime import Callbacks, Recorder
from syncproof.runtime.declaring.contributors import retiring


def prepare(task: Lowered, index: int, options: GraphOptions) -> Prepared:
    """`pre_task` and `post_task` are called in every frame, so with them nothing is reused."""
    reusable = task.reusable and not (options.pre_task or options.post_task)
    shown = [view.resource for view in task.head.shown().values()] if task.head else []
    has_nulls = bool(task.head and not all(task.head.views.values()))
    return Prepared(task.name, index, task.head, task.attachments, task.capabilities, reusable, shown, has_nulls)


def callbacks_of(task: Lowered, prepared: Prepared, options: GraphOptions, off: set[str]) -> Callbacks:
    """`off` has the tasks that are switched off in the frame being executed, whose observers hear nothing."""
    observers = retiring(task.observers, task.generations) if task.generations else task.observers
    before, after, pin = options.pre_task, options.post_task, observers.record
    if observers is NO_OBSERVERS and not (before or after or task.on_host):
        return Callbacks(_recording(prepared, task.callback), reusable=prepared.reusable)

    def surrounded(interface: TaskInterface) -> None:
        if pin:
            pin(interface.lease)
        for callback in filter(None, (before, task.callback, after)):
            callback(interface)
        if task.on_host:
            interface.write_back()
            interface.state.skipped.add(task.name)

    def observed(observer: Callable[..., object] | None) -> Any:
        def observe(*arguments: object) -> None:
            if observer and task.name not in off:
                with in_task(task.name):
                    observer(*arguments)

        return observer and observe

    callback = surrounded if before or after or pin or task.on_host else task.callback
    heard = observed(observers.accepted), observed(observers.discarded), observed(observers.before_submit)
    return Callbacks(_recording(prepared, callback), *heard, prepared.reusable)


def _recording(prepared: Prepared, callback: Callable[[TaskInterface], object]) -> Callable[[Recorder], None]:
    name, index = prepared.name, prepared.index

    def record(lease: Recorder) -> None:
        frame: FrameState = lease.scope.context
        commands: Any = lease.commands
        (begins, ends), vk = frame.labels[index], frame.context.device.vk
        for label in begins:
            vk.vkCmdBeginDebugUtilsLabelEXT(commands.handle, label)
        if name not in frame.skipped:
            recorder = CommandRecorder(prepared, frame, lease, vk)
            try:
                callback(TaskInterface(prepared, frame, lease, recorder))
                if recorder.unentered:
                    recorder.require_entered()
            except BaseException:
                with in_task(name):
                    raise
        for _ in ends:
            vk.vkCmdEndDebugUtilsLabelEXT(commands.handle)

    return record

"""A graph while it is being declared. The order of the calls is the order that defines the result."""

from msgspec.structs import replace

from syncproof.authoring.arrays import Readback, Upload
from syncproof.authoring.catalogue import Catalogue, insert
from syncproof.authoring.context import Context
from syncproof.authoring.heads import Head
from syncproof.authoring.tasks import Kind, Task
from syncproof.authoring.views import View


class Declarations(Catalogue):
    """The tasks, beside what they can name."""

    tasks: dict[str, Task]

    def __init__(self, context: Context, name: str) -> None:
        super().__init__(context, name)
        self.zeroing: dict[str, View] = {}
        """The tasks that give lasting resources their first zeros, each with its view."""
        self.staging: dict[str, Upload | Readback] = {}
        """By the name of its task."""
        self._section = 0

    def compute(self, name: str, head: Head | None = None) -> Task:
        """A task whose default stage is the compute shader."""
        return self.add_task(name, "compute", head)

    def raster(self, name: str, head: Head | None = None) -> Task:
        """A task whose default stages are all the shaders of a draw."""
        return self.add_task(name, "raster", head)

    def transfer(self, name: str, head: Head | None = None) -> Task:
        """A task that copies, blits or clears."""
        return self.add_task(name, "transfer", head)

    def ray_tracing(self, name: str, head: Head | None = None) -> Task:
        return self.add_task(name, "ray_tracing", head)

    def host(self, name: str, head: Head | None = None) -> Task:
        """A task that works on buffers as arrays. `execute` waits for the device to reach it."""
        return self.add_task(name, "host", head)

    def task(self, name: str, head: Head | None = None) -> Task:
        """A general task: it has no default stage, so each attachment names its own."""
        return self.add_task(name, "general", head)

    def recovery(self, name: str) -> Task:
        """A task that runs only after a frame was partly submitted, once all that was submitted is done."""
        task = self.add_task(name, "general")
        task.document = replace(task.document, recovery=True)
        return task

    def submit_point(self) -> None:
        """End a section: no submission has tasks from both sides. Queues are synchronized with or without these."""
        self.require_open()
        self._section += 1

    def add_task(self, name: str, kind: Kind, head: Head | None = None) -> Task:
        """A task that never got its callback, as after an error in its declaration, gives up its name."""
        self.require_open()
        task = Task(self, name, kind, head, self._section)
        if name in self.tasks and self.tasks[name].callback is None:
            del self.tasks[name]
        insert(self.tasks, name, task, "task")
        return task

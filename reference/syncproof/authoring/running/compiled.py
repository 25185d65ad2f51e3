"""One plan for a graph, with the transient resources that it places. A running graph may go through several."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from syncproof.authoring.declaring.options import GraphOptions
from syncproof.authoring.device.context import Context
from syncproof.authoring.errors import VerificationError
from syncproof.authoring.running.labels import Labeller, Labels
from syncproof.authoring.running.storage import Storage
from syncproof.authoring.uses.resolver import Prepared
from syncproof.compiler import Options
from syncproof.runtime import Callbacks, Declaration
from syncproof_model.documents import Graph, Receipt


class Compiled:
    """The objects in `transient` are made already. With `alias`, the plan says where their memory goes."""

    def __init__(
        self,
        context: Context,
        document: Graph,
        callbacks: Mapping[str, Callbacks],
        transient: Storage,
        options: GraphOptions,
        compiling: Options,
    ) -> None:
        self._checker, self._name, self.transient = context.checker, document.name, transient
        self._options = options
        self.receipt: Receipt | None = None
        declaration = Declaration(document, {task.id: callbacks[task.id] for task in document.tasks})
        self.program = context.scheduler.admit(
            declaration,
            options=replace(compiling, memory=transient.requirements() if options.alias else None),
            receipt=context.checker is not None,
            timestamps=options.timestamps,
        )
        self._verify("the plan", None)
        reusable = {name for name, code in callbacks.items() if code.reusable}
        self._labeller = Labeller(document.name, options.label_colors, reusable)
        self._labels: dict[bool, list[Labels]] = {}

    def labels(self, tasks: Sequence[Prepared]) -> list[Labels]:
        """For the program's next frame, by task index."""
        plan, steady = self.program.plan, self.program.frames > 0
        if steady not in self._labels:
            placed = self._labeller.place((*plan.frame(steady), *plan.recovery) if self._options.labels else ())
            self._labels[steady] = [placed.get(task.name, Labels()) for task in tasks]
        return self._labels[steady]

    def check_receipt(self) -> None:
        """Steady frames give the same receipt, which needs judging only once."""
        if self._checker and (receipt := self.program.take_receipt()) != self.receipt:
            self._verify("the receipt", receipt)
            self.receipt = receipt

    def _verify(self, what: str, receipt: Receipt | None) -> None:
        program = self.program
        if self._checker and not (verdict := self._checker(program.declaration.graph, program.plan, receipt)).ok:
            raise VerificationError(f"{what} of the graph {self._name!r}", verdict)

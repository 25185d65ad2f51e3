"""What a replay found."""

from syncproof.runtime.telemetry import Timings
from syncproof_model.documents import Document, Receipt, Region, Violation
from syncproof_model.documents.ranges import describe_region


class WrongData(Document, frozen=True):
    """A read saw something other than what running the list in order leaves there."""

    reader: str
    resource: str
    range: Region
    expected: str
    seen: str
    order: str
    """How the queues were run."""

    def __str__(self) -> str:
        part = f" ({words})" if (words := describe_region(self.range)) else ""
        return f"{self.reader} found {self.seen} in {self.resource!r}{part} instead of {self.expected}; {self.order}"


class Outcome(Document, frozen=True):
    device: str
    violations: tuple[Violation, ...]
    """The model's. A device can miss a fault, so a plan that the model rejects fails even with the right data."""
    executions: int = 0
    """0 when the plan is so wrong that it cannot be run, or could hang or crash a driver."""
    comparisons: int = 0
    wrong_data: tuple[WrongData, ...] = ()
    messages: tuple[str, ...] = ()
    """The validation layer's."""
    breakdown: str = ""
    """Why the device did not finish: it was lost, timed out, or rejected a submission."""
    false_alarms: int = 0
    """Further messages, of the kinds that the layer is known to get wrong."""
    stand_ins: tuple[str, ...] = ()
    """Uses that were made, wholly or in part, by another command than their own."""
    receipt: Receipt | None = None
    timings: Timings | None = None
    wrong_calls: tuple[str, ...] = ()
    """Where the recorded calls depart from the plan or the receipt, or break a rule. None, unless it was recorded."""

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def problems(self) -> list[str]:
        return [
            *([f"the run broke down: {self.breakdown}"] if self.breakdown else []),
            *(f"recorded calls: {fault}" for fault in self.wrong_calls),
            *(f"wrong data: {wrong}" for wrong in self.wrong_data),
            *(f"validation layer: {message}" for message in self.messages),
            *(f"{violation.rule}: {violation.message}" for violation in self.violations),
        ]

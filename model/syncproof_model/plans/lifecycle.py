"""`receipt.lifecycle` and `receipt.outcome`: the states that each task passed through."""

from collections import defaultdict
from collections.abc import Iterable

from ..documents import Packet, Place, Plan, Receipt
from .receipts import packet_of
from .steps import Flaws

_NEXT = {
    "declared": ("recording", "discarded"),
    "recording": ("recorded", "discarded"),
    "recorded": ("submitting", "discarded"),
    "submitting": ("accepting", "discarded", "recorded"),
    "accepting": ("accepted",),
    "accepted": (),
    "discarded": (),
}


def check_lifecycle(plan: Plan, receipt: Receipt, flaws: Flaws) -> None:
    if not receipt.events:
        return
    attempts: dict[tuple[int, int], dict[str, str]] = defaultdict(dict)
    for number, event in enumerate(receipt.events):
        states = attempts[event.frame, event.attempt]
        before = states.get(event.task, "declared")
        if event.state not in _NEXT[before]:
            text = f"{event.task!r} goes from {before} to {event.state}"
            flaws.note("receipt.lifecycle", text, Place(number, packets="$.events"), event.task)
        states[event.task] = event.state

    committed: set[int] = set()
    for (frame, attempt), states in sorted(attempts.items()):
        if frame in committed:
            flaws.note("receipt.lifecycle", f"frame {frame} has attempt {attempt}, after a task was accepted")
        for task, state in (dict.fromkeys(_tasks_in(plan.frame(frame)), "declared") | states).items():
            if _NEXT[state]:
                text = f"{task!r} is still {state} when attempt {attempt} of frame {frame} ends"
                flaws.note("receipt.lifecycle", text, None, task)
        if "accepted" in states.values():
            committed.add(frame)

    observed = {(event.frame, event.task) for event in receipt.events if event.state == "accepted"}
    submitted = {(s.frame, task) for s in receipt.submissions if s.accepted for task in _tasks_in([packet_of(plan, s)])}
    for frame, task in sorted(observed ^ submitted):
        said, was = ("ends", "was not") if (frame, task) in observed else ("does not end", "was")
        flaws.note("receipt.outcome", f"{task!r} {said} accepted in frame {frame}, but its packet {was}", None, task)


def _tasks_in(packets: Iterable[Packet]) -> list[str]:
    return [command.task for packet in packets for command in packet.commands if command.task is not None]

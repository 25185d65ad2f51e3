"""The faults of marks: a point can be passed before one that it must follow."""

from collections.abc import Iterator
from functools import partial

from ..trace.findings import Fault, Party
from . import definitions
from .caches import Caches
from .events import Event, Marked
from .faults import Suspicion, Witnessed
from .moments import reached
from .wording import Narrator


def suspect_marks(caches: Caches, narrator: Narrator) -> Iterator[Suspicion]:
    asking = [marked for marked in caches.events.marks if marked.after]
    # A mark with no first scope asks only how far its queue has got, whatever the stages.
    loosely = reached(caches.solver, caches.events) if any(marked.op.first is None for marked in asking) else {}
    for marked in asking:
        passed = caches.now.happened if marked.op.first else loosely
        for earlier in marked.after:
            term = definitions.overtakes(passed[earlier], passed[marked.event]) if earlier else True
            subject = tuple(event and narrator.words.identity(event.step) for event in (earlier, marked.event))
            yield Suspicion(
                marked.op.rule, term, partial(_explain, narrator, marked, earlier), (subject, str(marked.op.about))
            )


def _explain(narrator: Narrator, marked: Marked, earlier: Event | None) -> Witnessed:
    def tell(event: Event | None) -> str:
        if event is None or event.step is None:
            return "what it must follow"
        return f"{narrator.words.command(event.step)} ({narrator.words.place(event.step, event.context, None)})"

    first, second = (
        Party("mark", e.step, e.context, e.track.queue, None, False) if e else None for e in (earlier, marked.event)
    )
    fault = Fault(marked.op.rule, None, [], first, second, about=marked.op.about)
    fault.positions = earlier.time if earlier else 0, marked.event.time
    events = f"{tell(marked.event)} starts", f"only then does {tell(earlier)}"
    return Witnessed(fault, f"{tell(marked.event)} can start before {tell(earlier)}", events, overtakes=True)

"""The `receipt` rules: what was submitted, held against what was planned."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from ..documents import HOST_QUEUE, Packet, Place, Plan, Receipt, ResolvedGraph, Submission
from ..documents.intervals import Line, Piece
from ..documents.ranges import cell_count
from ..tables.stages import NO_STAGE, second_scope
from .placement import check_semaphores
from .steps import Flaws
from .timeline import Frame, Frames, is_in_plan


def packet_of(plan: Plan, submission: Submission) -> Packet:
    return (plan.recovery if submission.recovery else plan.frame(submission.frame))[submission.packet]


def check_submissions(graph: ResolvedGraph, plan: Plan, receipt: Receipt, flaws: Flaws, in_run: Flaws) -> Frames | None:
    """Returns the run: the accepted packets with their emitted waits. None if frames were left unfinished."""
    first, steady = Frame(plan.packets, ""), Frame(plan.frame(1), "")
    ever_accepted = {(s.frame, s.packet) for s in receipt.submissions if s.accepted and not s.recovery}
    state: dict[tuple[int, bool, int], bool] = {}
    accepted_in: dict[int, int] = defaultdict(int)
    finished_frames = 0
    run: dict[int, list[Packet]] = defaultdict(list)
    run[0] = [Packet(covered.queue, (covered.wait,)) for covered in receipt.coverage]
    frontier = _Frontier()
    coherent = True

    for number, submission in enumerate(receipt.submissions):
        packet, frame = packet_of(plan, submission), submission.frame
        place = Place(number, packets="$.submissions")
        name = f"{'recovery ' * submission.recovery}packet {submission.packet}" + f" of frame {frame}" * bool(
            plan.repeat
        )
        if problem := _miscounted(submission, packet):
            flaws.note("receipt.counts", f"{name}: {problem}", place)
        key = frame, submission.recovery, submission.packet
        if state.get(key):
            flaws.note("receipt.repeated", f"{name} is submitted again after it was accepted", place)
            continue
        state[key] = submission.accepted
        if not submission.accepted:
            continue

        if frame > finished_frames:
            flaws.note("receipt.dependency", f"{name} is accepted while frame {finished_frames} is unfinished", place)
            coherent = False
        for wait in packet.waits:
            source_frame = frame - wait.frames_ago
            source = (steady if source_frame else first).meets(wait) if is_in_plan(wait, frame) else None
            if source is not None and (
                state.get((source_frame, False, source)) is False or (source_frame, source) not in ever_accepted
            ):
                text = f"{name} is accepted, but it waits for packet {source}, which has not been"
                flaws.note("receipt.dependency", text, place)
        if lagging := frontier.accept(submission, packet):
            flaws.note("receipt.join", f"{name} joins, but does not wait for all that {lagging!r} has accepted", place)
        if queue := next((queue for queue in plan.queues if queue.id == packet.queue), None):
            check_semaphores(Packet(packet.queue, submission.waits), queue, place, in_run)
        if submission.recovery:
            run[frame].append(Packet(packet.queue, submission.waits))
            continue
        run[frame].append(replace(packet, waits=submission.waits))
        accepted_in[frame] += 1
        if frame == finished_frames and accepted_in[frame] == len(plan.frame(frame)):
            finished_frames += 1

    if not coherent:
        return None
    last, in_flight = max(run), plan.repeat.in_flight if plan.repeat else 0
    complete = accepted_in[last] == len(plan.frame(last))
    if not complete:
        _check_skipped_tasks(graph, plan.frame(last), run[last], flaws)
    return Frames([Frame(run[number], f"the run of frame {number}") for number in range(last + 1)], complete, in_flight)


def _miscounted(submission: Submission, packet: Packet) -> str | None:
    counts = submission.counts
    planned = [wait for wait in packet.waits if wait.frames_ago <= submission.frame]
    total = counts.emitted + counts.same_queue + counts.merged + counts.inherited
    if counts.planned != total:
        return f"`planned` is {counts.planned}, but emitted + same_queue + merged + inherited is {total}"
    if counts.emitted != len(submission.waits):
        return f"`emitted` is {counts.emitted}, but it lists {len(submission.waits)} waits"
    if counts.planned < len(planned) or (counts.planned > len(planned) and not packet.join):
        return f"`planned` is {counts.planned}, but the plan gives it {len(planned)} waits"
    if packet.join:
        return None
    if counts.same_queue > (own := sum(wait.queue == packet.queue for wait in planned)):
        return f"`same_queue` is {counts.same_queue}, but {own} of its waits are on its own queue"
    if counts.merged > (spare := len(planned) - len({wait.queue for wait in planned})):
        return f"`merged` is {counts.merged}, but at most {spare} of its waits can merge"
    return None


class _Frontier:
    """Each queue's highest accepted signal, and how far it has waited for the others, as (frame, value)."""

    def __init__(self) -> None:
        self._signalled: dict[str, tuple[int, int]] = {}
        self._waited: dict[tuple[str, str], tuple[int, int]] = defaultdict(lambda: (-1, 0))
        self._before_highest: dict[str, tuple[int, int]] = {}

    def accept(self, submission: Submission, packet: Packet) -> str | None:
        """Returns a queue that a joining packet fails to wait for."""
        for wait in submission.waits:
            if is_in_plan(wait, submission.frame) and (
                packet.queue == HOST_QUEUE or NO_STAGE in second_scope(wait.stages)
            ):
                pair = packet.queue, wait.queue
                self._waited[pair] = max(self._waited[pair], (submission.frame - wait.frames_ago, wait.value))
        lagging = [
            queue
            for queue, reached in (self._signalled.items() if packet.join else ())
            if queue != packet.queue and self._waited[packet.queue, queue] < reached
        ]
        if packet.signal and not submission.recovery:
            # Any value above the signal before it is met by this one.
            frame, value = self._before_highest.get(packet.queue, (-1, 0))
            self._signalled[packet.queue] = submission.frame, value + 1 if frame == submission.frame else 1
            self._before_highest[packet.queue] = submission.frame, packet.signal.value
        return lagging[0] if lagging else None


class _Skipped(Piece, gc=False, eq=False):
    uses: tuple[tuple[bool, object, str], ...] = ()
    """Of tasks that never ran: whether it writes, what makes a twin of it, and the task."""


def _check_skipped_tasks(
    graph: ResolvedGraph, planned: Sequence[Packet], accepted: Sequence[Packet], flaws: Flaws
) -> None:
    """A task that ran must not depend on an earlier one that never did."""
    ran = {command.task for packet in accepted for command in packet.commands}
    skipped = {command.task for packet in planned for command in packet.commands} - ran
    lines: dict[tuple[int, bool], Line[_Skipped]] = {}
    for task, uses in zip(graph.tasks, graph.uses, strict=True):
        needed = [name for name in task.after if name in skipped]
        for use in uses if task.id in ran or task.id in skipped else ():
            if (key := (use.resource, use.previous)) not in lines:
                lines[key] = Line([_Skipped(0, cell_count(graph.resources[use.resource]))])
            writes = bool(use.mode.writes)
            twin = use.mode.twins
            for piece in lines[key].cover(use.spans):
                if task.id in ran:
                    needed += [name for w, t, name in piece.uses if (w or writes) and not (twin and t == twin)]
                elif all(old[:2] != (writes, twin) for old in piece.uses):
                    piece.uses += ((writes, twin, task.id),)
        if needed and task.id in ran:
            text = f"{task.id!r} is accepted, but it depends on {needed[0]!r}, which never is"
            flaws.note("receipt.dependency", text, None, needed[0], task.id)

"""Each packet that the receipt claims must have reached its queue with its commands, and with the waits it lists."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from msgspec.structs import replace

from syncproof.vulkan.backend_barriers import vulkan_layouts
from syncproof_conformance.replay.audit.submitted import Command, Entry, Operation, Promised, Submitted
from syncproof_model.documents import HOST_QUEUE, Barrier, InvalidInput, Packet, Submission, Wait, encode
from syncproof_model.documents.ranges import spans_of
from syncproof_model.trace.scopes import awaited, destination, signalled, source

__all__ = ["Promised", "broken_promises"]

Ran = tuple[Submission, Packet, Submitted]


def broken_promises(promised: Promised, submitted: list[Submitted]) -> Iterator[str]:
    """Set-up and read-back signal no timeline, and are none of the runtime's work."""
    timed = [each for each in submitted if any(signal.value for signal in each.signals)]
    outside = [each for each in timed if (each.signals[0].value, each.queue) in promised.outside]
    real = [each for each in timed if each not in outside]
    packets = [
        (claim, (promised.plan.recovery if claim.recovery else promised.plan.frame(claim.frame))[claim.packet])
        for claim in promised.receipt.submissions
        if claim.accepted
    ]
    claimed = [(claim, packet) for claim, packet in packets if packet.queue != HOST_QUEUE]
    if len(real) != len(claimed):
        yield f"the receipt has {len(claimed)} accepted packets, but {len(real)} reached the driver"
        return
    ran = [(claim, packet, each) for (claim, packet), each in zip(claimed, real, strict=True)]
    for claim, packet, each in ran:
        faults = [f"went to the queue {each.queue!r}, not to {packet.queue!r}"] * (each.queue != packet.queue)
        faults += _wrong_commands(promised, claim.frame, packet, each.commands)
        faults += _wrong_waits(claim, each, ran, outside)
        faults += _wrong_swapchains(packet, each)
        yield from (f"packet {claim.packet} of frame {claim.frame} (call {each.call}) {fault}" for fault in faults)


def _wrong_commands(promised: Promised, frame: int, packet: Packet, made: list[Command]) -> Iterator[str]:
    """Only the first, since the rest are then out of step."""
    planned: list[Command] = [
        command.task or [_planned(promised, frame, entry) for entry in command.barriers or ()]
        for command in packet.commands
        if command.task or command.barriers
    ]
    if promised.device.adapter.loses_indirect_barriers:  # the back end repeats some dependencies there
        planned, made = ([each for each in both if not _shows_arguments(each)] for both in (planned, made))
    for wanted, found in zip_longest(planned, made):
        if isinstance(wanted, list) and isinstance(found, list):
            meanings = [Counter(_meaning(promised, entry) for entry in call) for call in (wanted, found)]
            for verb, call, odd in (
                ("lacks", wanted, meanings[0] - meanings[1]),
                ("adds", found, meanings[1] - meanings[0]),
            ):
                if odd:
                    entry = next(entry for entry in call if _meaning(promised, entry) in odd)
                    yield f"{verb} the barrier entry {encode(entry[0]).decode().strip()}"
                    return
        elif wanted != found:
            yield f"has {_words(found)} where the plan has {_words(wanted)}"
            return


def _planned(promised: Promised, frame: int, entry: Barrier) -> Entry:
    index = promised.graph.resource_index.get(entry.resource or "")
    if entry.old_layout:
        old, new = vulkan_layouts(entry)
        entry = replace(entry, old_layout=old, new_layout=new)
    return entry, 0 if index is None else promised.copy_of(index, frame, entry.previous)


def _shows_arguments(command: Command) -> bool:
    return isinstance(command, list) and [entry.dst_stages for entry, _ in command] == [("DRAW_INDIRECT",)]


def _meaning(promised: Promised, made: Entry) -> object:
    """Equal for entries that do the same."""
    (entry, copy), graph = made, promised.graph
    scopes = source(entry.src_stages, entry.src_access), destination(entry.dst_stages, entry.dst_access)
    if entry.resource not in graph.resource_index:
        return scopes if entry.resource is None else made
    if (resource := graph.resources[graph.resource_index[entry.resource]]).kind == "domain":
        return scopes
    pairs = (entry.old_layout, entry.new_layout), (entry.src_family, entry.dst_family)
    try:
        return scopes, resource.id, copy, spans_of(resource, entry), *(p if p[0] != p[1] else None for p in pairs)
    except InvalidInput:
        return made


def _words(command: Command | None) -> str:
    return "nothing" if command is None else "a barrier" if isinstance(command, list) else f"the task {command!r}"


def _wrong_waits(claim: Submission, made: Submitted, ran: list[Ran], outside: list[Submitted]) -> Iterator[str]:
    left = [wait for wait in made.waits if wait.value]
    for wait in claim.waits:
        if (signals := _signals_that_meet(wait, claim.frame, ran, outside)) is None:
            continue
        found = [each for each in left if each[:2] in signals and awaited(each.stages) is awaited(wait.stages)]
        if found:
            left.remove(found[0])
        else:
            yield f"lacks the wait {encode(wait).decode().strip()}, which the receipt claims"
    yield from (f"waits for the value {wait.value} of a timeline, which the receipt does not say" for wait in left)


def _signals_that_meet(wait: Wait, frame: int, ran: list[Ran], outside: list[Submitted]) -> set[tuple[int, int]] | None:
    """Semaphores and values. None if the wait is for nothing."""
    if wait.outside:
        earlier = [each for each in outside if each.queue == wait.queue and each.signals[0].value <= wait.value]
        return {signal[:2] for signal in earlier[-1].signals} if earlier else None
    for claim, packet, each in ran if wait.value else ():
        is_its_turn = claim.frame == frame - wait.frames_ago and packet.queue == wait.queue
        if is_its_turn and packet.signal and packet.signal.value >= wait.value:
            needed = signalled(packet.signal.stages).stages
            return {signal[:2] for signal in each.signals if signalled(signal.stages).stages >= needed}
    return set() if wait.value else None


def _wrong_swapchains(packet: Packet, made: Submitted) -> Iterator[str]:
    def binary(operations: list[Operation]) -> list[Operation]:
        return [operation for operation in operations if not operation.value]

    for verb, scope, planned, found in (
        ("acquires", awaited, packet.acquires, binary(made.waits)),
        ("presents", signalled, packet.presents, binary(made.signals)),
    ):
        if Counter(scope(each.stages) for each in planned) - Counter(scope(each.stages) for each in found):
            yield f"lacks a semaphore for a swapchain image that it {verb}"

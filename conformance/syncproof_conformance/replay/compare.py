"""Whether what a read saw is what running the list in order leaves there."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from syncproof_conformance.replay.oracle import Runs, Write
from syncproof_conformance.replay.texels import Codec
from syncproof_model.documents.ranges import Span


@dataclass(frozen=True)
class Mismatch:
    span: Span
    """Cells of the resource, as the documents count them."""
    expected: list[Write]
    is_by: Callable[[Write], bool]
    """Whether a write would have left what was seen."""


def repeated(word: bytes, span: Span) -> bytes:
    """What a write of `word` leaves in `span` of a buffer."""
    start, end = span
    return (word * ((end - start) // 4 + 2))[start % 4 : start % 4 + end - start]


def wrong_bytes(before: Runs, concurrent: bool, start: int, seen: bytes | memoryview) -> Mismatch | None:
    """`seen` is what a read found from the byte `start` on."""
    for (low, high), contents in before:
        span = low, high = max(low, start), min(high, start + len(seen))
        if low >= high or not (allowed := contents.allowed(concurrent)):
            continue
        part = bytes(seen[low - start : high - start])
        if part == repeated(allowed[-1].word, span):
            continue
        wrong = np.ones(len(part), bool)
        for write in allowed:  # racing writes may each win some bytes
            wrong &= np.frombuffer(part, np.uint8) != np.frombuffer(repeated(write.word, span), np.uint8)
        if wrong.any():
            first, last = (int(index) for index in np.flatnonzero(wrong)[[0, -1]])
            return _bytes_mismatch((low + first, low + last + 1), allowed, part[first : min(first + 4, last + 1)])
    return None


def _bytes_mismatch(span: Span, allowed: list[Write], sample: bytes) -> Mismatch:
    return Mismatch(span, allowed, lambda write: repeated(write.word, (span[0], span[0] + len(sample))) == sample)


def wrong_texels(codec: Codec, allowed: list[Write], cell: int, seen: Iterable[Sequence[float]]) -> Mismatch | None:
    """Each channel on its own must be some allowed write's: a summary mixes the channels of different texels."""
    if not allowed:
        return None

    def fits(texel: Sequence[float], writes: list[Write]) -> bool:
        bounds = zip(*(codec.bounds(write.number) for write in writes), strict=True)
        return all(
            any(low <= value <= high for low, high in ranges) for value, ranges in zip(texel, bounds, strict=True)
        )

    wrong = next((texel for texel in seen if not fits(texel, allowed)), None)
    return Mismatch((cell, cell + 1), allowed, lambda write: fits(wrong, [write])) if wrong else None

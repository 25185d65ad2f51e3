"""The bytes of a recording, in pieces, whatever it is compressed with and wherever it is cut."""

import bz2
import gzip
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from ..documents.errors import InvalidInput
from ..documents.files import put_back
from .call import CUT_SHORT, Notes

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

PIECE = 1 << 15
"""Bytes. The objects that are decoded from one piece fit the processor's cache."""
LARGEST_RECORDING = 4 << 40
"""Bytes, uncompressed. An hour at 60 frames a second and 10,000 calls a frame is a sixth of it."""
LARGEST_ITEM = 64 << 20
"""Bytes of one line, block or shader."""

COMPRESSIONS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"BZh": bz2.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}


def pieces_of(file: BinaryIO, notes: Notes) -> Iterator[bytes]:
    total = 0
    try:
        head = file.read(8)
        stream: Any = put_back(head, file)
        for magic, unpack in COMPRESSIONS.items():
            if head.startswith(magic):
                stream = unpack(stream)
        while piece := stream.read1(PIECE):
            total += len(piece)
            if total > LARGEST_RECORDING:
                raise InvalidInput(f"larger than the limit of {LARGEST_RECORDING >> 40} TiB; record fewer frames")
            yield piece
    except EOFError:
        notes.gaps[CUT_SHORT] = 1
    except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InvalidInput(f"cannot be read: {error.strerror}") from None
        raise InvalidInput(f"the compressed data is damaged ({error}); copy or compress the file again") from None


def take(pieces: Iterator[bytes], count: int) -> bytes:
    """At least `count` bytes, or all that are left."""
    taken = bytearray()
    while len(taken) < count and (piece := next(pieces, b"")):
        taken += piece
    return bytes(taken)

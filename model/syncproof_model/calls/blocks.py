"""Our own format: a line that names it, then blocks. docs/spec/recording-format.md describes it."""

import struct
from collections.abc import Iterator
from enum import IntEnum

import msgspec

from ..documents.errors import InvalidInput
from .call import CUT_SHORT, Call, Notes
from .pieces import LARGEST_ITEM, take

FAMILY = b"syncproof.recording/"
FIRST_LINE = FAMILY + b"1\n"
HEADER = struct.Struct("<IHH")
"""The size of what follows, how many calls it holds, and its kind."""
SHADER_REFERENCE = 1
"""The MessagePack extension type whose four bytes are the ordinal of a shader block in its process."""
LATE_RESULT = 2
"""The extension type of a result that was filled in after its call was written: a name, padded with zeros."""


class Block(IntEnum):
    PROCESS = 1
    CALLS = 2
    SHADER = 3
    GAP = 4
    END = 5


class Blocks:
    """The calls of each process of one recording."""

    def __init__(self, head: bytes, rest: Iterator[bytes], notes: Notes) -> None:
        if not head.startswith(FIRST_LINE):
            found = head[:40].split(b"\n")[0].decode(errors="replace")
            raise InvalidInput(
                f"{found!r} is not the format that this syncproof reads, {FIRST_LINE.decode().strip()!r}; "
                "upgrade syncproof, or record again"
            )
        self._notes = notes
        self._blocks = _blocks(head[len(FIRST_LINE) :], rest)
        self._kind = 0
        """Of the block that ended the last process; 0 where the file ends without one."""
        self._calls_read = 0

    def processes(self) -> Iterator[Iterator[Call]]:
        for _ in self._calls():
            raise self._damaged("calls outside a process")
        while self._kind == Block.PROCESS:
            calls = self._calls()
            yield calls
            for _ in calls:
                pass
        if self._kind != Block.END:
            self._notes.gaps[CUT_SHORT] = 1
        elif next(self._blocks, None):
            raise InvalidInput("holds two recordings, one after the other; check each by itself")
        if not self._calls_read:
            raise InvalidInput("holds no Vulkan call")

    def _calls(self) -> Iterator[Call]:
        """Up to the next process. Each process counts its calls from 0; here they go on from the last."""
        shaders: list[bytes] = []

        def extension(code: int, data: memoryview) -> bytes | str:
            if code == LATE_RESULT:
                return bytes(data).rstrip(b"\0").decode()
            if code != SHADER_REFERENCE or (ordinal := int.from_bytes(data, "big")) >= len(shaders):
                raise msgspec.DecodeError("a reference to no shader")
            return shaders[ordinal]

        decode = msgspec.msgpack.Decoder(list[Call], ext_hook=extension).decode
        first, self._kind = self._calls_read, 0
        for kind, count, data in self._blocks:
            if kind == Block.CALLS:
                try:
                    calls = decode(b"\xdc" + count.to_bytes(2, "big") + data)
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                    raise self._damaged(str(error)) from None
                if first:
                    for call in calls:
                        call.index += first
                self._calls_read += count
                yield from calls
            elif kind == Block.SHADER:
                shaders.append(data)
            elif kind == Block.GAP:
                self._notes.gaps[data.decode(errors="replace")] += 1
            elif kind in (Block.PROCESS, Block.END):
                self._kind = kind
                return
            else:
                raise self._damaged("an unknown kind of block")

    def _damaged(self, cause: str) -> InvalidInput:
        return InvalidInput(f"damaged ({cause}); record the program again", f"after {self._calls_read} calls")


def _blocks(data: bytes, rest: Iterator[bytes]) -> Iterator[tuple[int, int, bytes]]:
    """The kind, count and contents of each whole block."""
    while len(data := data + take(rest, HEADER.size - len(data))) >= HEADER.size:
        size, count, kind = HEADER.unpack_from(data)
        if size > LARGEST_ITEM:
            raise InvalidInput(
                f"damaged (a block over the limit of {LARGEST_ITEM >> 20} MiB); record the program again"
            )
        end = HEADER.size + size
        if len(data := data + take(rest, end - len(data))) < end:
            return
        yield kind, count, data[HEADER.size : end]
        data = data[end:]

"""One recording from the spools that a program's processes wrote."""

import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

from syncproof_model.calls.blocks import FIRST_LINE, HEADER, Block
from syncproof_model.calls.pieces import zstd
from syncproof_model.documents import write_file

_KINDS = frozenset(Block)
_SPIRV_MAGIC = 0x07230203
_SOURCE_TEXT = {2: 1, 3: 4, 7: 2, 330: 1}
"""The word at which text starts in OpSourceContinued, OpSource, OpString and OpModuleProcessed."""
_OP_FUNCTION = 54
_BLANKED = b"\0" + b"_" * 255


def pack(spools: Iterable[Path], gaps: Iterable[str], output: str | Path) -> int:
    """Write the recording, unless there is no call to put in it. Gives the number of calls."""
    spools = list(spools)
    calls = sum(count for spool in spools for _, count, _ in blocks_in(spool, contents=False))
    if calls:
        write_file(output, _compressed(_contents(spools, gaps)))
    return calls


def _contents(spools: list[Path], gaps: Iterable[str]) -> Iterator[bytes]:
    yield FIRST_LINE
    for spool in spools:
        for kind, count, data in blocks_in(spool, contents=True):
            yield _block(kind, without_source(data) if kind == Block.SHADER else data, count)
    for reason in gaps:
        yield _block(Block.GAP, reason.encode())
    yield _block(Block.END)


def _block(kind: int, data: bytes = b"", count: int = 0) -> bytes:
    return HEADER.pack(len(data), count, kind) + data


def blocks_in(spool: Path, *, contents: bool, place: int = 0) -> Iterator[tuple[int, int, bytes]]:
    """Up to where nothing has been written. A block that grows meanwhile is the last, for its process still runs.

    A call is written before its block's header counts it. Until then it stands where the next header would, and its
    name stands where that has its kind.
    """
    with spool.open("rb", buffering=0) as file:
        file.seek(place)
        header = file.read(HEADER.size)
        while len(header) == HEADER.size and HEADER.unpack(header)[2] in _KINDS:
            size, count, kind = HEADER.unpack(header)
            yield kind, count, file.read(size) if contents else b""
            end = file.seek(place + HEADER.size + size)
            following = file.read(HEADER.size)
            file.seek(place)
            if file.read(HEADER.size) != header:
                return
            place, header = end, following
            file.seek(end + HEADER.size)


def _compressed(pieces: Iterable[bytes]) -> Iterator[bytes]:
    settings = zstd.CompressionParameter
    compressor = zstd.ZstdCompressor(options={settings.compression_level: 1, settings.checksum_flag: 1})
    yield from map(compressor.compress, pieces)
    yield compressor.flush()


def without_source(code: bytes) -> bytes:
    """SPIR-V of the same size and meaning, with its source text and file names blanked."""
    if len(code) < 20 or struct.unpack_from("<I", code)[0] != _SPIRV_MAGIC:
        return code
    blanked, at = bytearray(code), 20
    while at + 4 <= len(code):
        opcode, words = struct.unpack_from("<HH", code, at)
        if opcode == _OP_FUNCTION or not words:
            break
        if opcode in _SOURCE_TEXT:
            text = slice(at + 4 * _SOURCE_TEXT[opcode], at + 4 * words)
            blanked[text] = blanked[text].translate(_BLANKED)
        at += 4 * words
    return bytes(blanked)

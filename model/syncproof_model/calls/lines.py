"""GFXReconstruct 1.x's JSON Lines."""

import codecs
import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from ..documents.errors import InvalidInput
from .call import CONVERT, CUT_SHORT, Call, Notes
from .pieces import LARGEST_ITEM

_AGAIN = f"convert the capture again with `{CONVERT}`"
_OPENINGS = ("vkCreateInstance", "vkEnumerate", "vkCreateDevice", "xr")
_BLANK = b" \t\r\n\0"  # a file system can leave zeros at the end of a file after a crash


class _Function(msgspec.Struct, gc=False, rename={"result": "return"}):
    name: str
    thread: int = 0
    result: Any = None
    args: dict[str, Any] | None = None


class _Marker(msgspec.Struct, gc=False):
    marker_type: str
    frame_number: int


class _Line(msgspec.Struct, gc=False, rename={"old_function": "vkFunc"}):
    index: int = -1
    function: _Function | None = None
    meta: _Function | None = None
    frame: _Marker | None = None
    state: _Marker | None = None
    header: Any = None
    annotation: Any = None
    method: Any = None
    old_function: Any = None


_DECODER = msgspec.json.Decoder(_Line)
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class Lines:
    """The calls of one capture."""

    def __init__(self, head: bytes, rest: Iterator[bytes], notes: Notes) -> None:
        self._notes = notes
        self._texts = _whole_lines(_in_utf_8(head, rest))
        self._first_index: int | None = None
        self._frame: int | None = None
        self._started = False
        self._before_header = -1

    def calls(self) -> Iterator[Call]:
        last, expected = -1, False
        for lines in self._decoded():
            for line in lines:
                function = line.function
                if function is None or not expected:
                    function = self._look_closely(line, last)
                    expected = line.function is not None
                    if function is None:
                        continue
                last = line.index
                if last < 0:
                    raise InvalidInput(f'a call to {function.name[:80]!r} has no "index"; {_AGAIN}')
                yield Call(last, function.name, function.thread, function.result, function.args or {})
        if self._notes.restoring:
            self._notes.gaps[CUT_SHORT] = 1
        if not self._started:
            raise InvalidInput("holds no Vulkan call")

    def _look_closely(self, line: _Line, last: int) -> _Function | None:
        """The call on a line that is no Vulkan call, or that follows such a line."""
        if self._first_index is None and line.index >= 0:
            self._first_index = line.index
        if line.method is not None or (line.function and line.function.name.startswith(("D3D", "CreateDXGI"))):
            raise InvalidInput("this is a capture of Direct3D 12; capture Vulkan with `gfxrecon-capture-vulkan.py`")
        if line.old_function is not None:
            raise InvalidInput(f"GFXReconstruct 0.9 wrote this, and left out too much; with 1.0 or later, {_AGAIN}")
        if line.function:
            self._require_start(line.function.name, line.index)
        elif line.state:
            self._notes.trimmed = True
            self._notes.restoring = line.state.marker_type == "BeginMarker"
        elif line.frame:
            if self._frame is not None and line.frame.frame_number > self._frame + 1:
                raise InvalidInput(f"frames are missing after frame {self._frame}; without --frame-range, {_AGAIN}")
            self._frame = line.frame.frame_number
        elif line.header is not None:
            self._before_header = last
        elif line.meta is None and line.annotation is None:
            raise InvalidInput(f"the line after call {last} is neither a call nor a marker; {_AGAIN}")
        return line.function or line.meta

    def _require_start(self, name: str, index: int) -> None:
        if 0 <= index < self._before_header:
            raise InvalidInput("holds two captures, one after the other; check each by itself")
        if not (self._started or self._notes.trimmed or name.startswith(_OPENINGS)) and (self._first_index or 0) > 1:
            raise InvalidInput(
                f"starts at call {self._first_index}, without the objects that were made before; "
                f"without --file-per-frame and --frame-range, {_AGAIN}"
            )
        self._started = True

    def _decoded(self) -> Iterator[list[_Line]]:
        before = 0
        for text in self._texts:
            try:
                lines = _DECODER.decode_lines(text)
            except _UNREADABLE:
                lines = self._up_to_the_damage(text, before)
            yield lines
            before += text.count(b"\n")

    def _up_to_the_damage(self, text: bytes, before: int) -> list[_Line]:
        """The lines of `text`, of which only the file's last may be unfinished."""
        lines = []
        written = text.rstrip(_BLANK).split(b"\n")
        for number, line in enumerate(written, 1):
            try:
                lines += _DECODER.decode_lines(line.removeprefix(codecs.BOM_UTF8))
            except _UNREADABLE as error:
                place = f"line {before + number}"
                if isinstance(error, RecursionError):
                    raise InvalidInput("nested too deeply", place) from None
                unfinished = not isinstance(error, msgspec.ValidationError) and line.lstrip().startswith(b"{")
                if not unfinished or number < len(written) or self._more_follows():
                    raise InvalidInput(f"damaged ({error}); {_AGAIN}", place) from None
                self._notes.gaps[CUT_SHORT] = 1
                return lines
        if b"\0" in text:
            if self._more_follows():
                raise InvalidInput(f"damaged (a run of zero bytes); {_AGAIN}", f"line {before + len(written)}")
            self._notes.gaps[CUT_SHORT] = 1
        return lines

    def _more_follows(self) -> bool:
        return any(text.strip(_BLANK) for text in self._texts)


def _in_utf_8(head: bytes, rest: Iterator[bytes]) -> Iterator[bytes]:
    encoding = json.detect_encoding(head)
    if encoding.startswith("utf-8"):
        return chain([head], rest)
    decode = codecs.getincrementaldecoder(encoding)("replace").decode  # which holds back half a character at a cut
    return (decode(piece).encode() for piece in chain([head], rest))


def _whole_lines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """The same bytes, cut only after line ends."""
    unfinished = bytearray()
    for piece in pieces:
        end = piece.rfind(b"\n") + 1
        if end:
            yield b"".join((unfinished, piece[:end]))
            unfinished.clear()
        unfinished += piece[end:]
        if len(unfinished) > LARGEST_ITEM:
            raise InvalidInput(f"a line is longer than the limit of {LARGEST_ITEM >> 20} MiB")
    yield bytes(unfinished)

"""How a write's number becomes a texel of any format, and whether a texel that was seen is that one.

A value is chosen in the format's own bits, so that copies, clears, attachments and shaders can all write it exactly.
Where Vulkan lets a conversion round (sRGB, 24-bit depth, compression), values are spaced out and compared loosely.
"""

import functools
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from syncproof_model.tables.registry import FORMATS

_MANTISSA_BITS = {32: 23, 16: 10, 11: 6, 10: 5}


@dataclass(frozen=True)
class Channel:
    """A bit field of a texel. It takes the `levels` raw values `lowest + n * step`, each good to within `slack`."""

    component: int  # its place in a shader's RGBA
    shift: int
    bits: int
    numeric: str
    lowest: int
    step: int
    levels: int
    slack: float

    def value(self, raw: float) -> float:
        """What a shader sees. Floats are known only around the binade [0.5, 1), where the levels lie."""
        match self.numeric:
            case "UNORM":
                return raw / ((1 << self.bits) - 1)
            case "SNORM":
                return raw / ((1 << self.bits - 1) - 1)
            case "SRGB":
                return float(((raw / ((1 << self.bits) - 1) + 0.055) / 1.055) ** 2.4)
            case "SFLOAT" | "UFLOAT":
                return 0.5 + (raw - _half(self.bits)) / (2 << _MANTISSA_BITS[self.bits])
            case _:
                return raw


@dataclass(frozen=True)
class Codec:
    """One aspect of a format, as a copy to or from a buffer lays it out."""

    size: int
    channels: tuple[Channel, ...]
    fixed_bits: int = 0
    opaque: bool = False
    """We do not know what a shader would see: only copies can use it."""

    @property
    def scalar(self) -> str:
        """`u`, `i` or `f`: the type that shaders see."""
        return {"UINT": "u", "SINT": "i"}.get(self.channels[0].numeric, "f")

    def raws(self, number: int) -> list[int]:
        """Distinct for as many consecutive numbers as the format has room for, and different in every channel."""
        raws, total = [], 0
        for channel in self.channels:
            number, digit = divmod(number, channel.levels)
            total += digit
            raws.append(channel.lowest + total % channel.levels * channel.step)
        return raws

    def encode(self, number: int) -> bytes:
        fields = sum(raw << channel.shift for channel, raw in zip(self.channels, self.raws(number), strict=True))
        return (fields | self.fixed_bits).to_bytes(self.size, "little")

    def rgba(self, number: int) -> list[float]:
        rgba = [0.0] * 4
        for channel, raw in zip(self.channels, self.raws(number), strict=True):
            rgba[channel.component] = channel.value(raw)
        return rgba

    def words(self, number: int) -> tuple[int, ...]:
        """`rgba` as the four words of a VkClearColorValue."""
        rgba = self.rgba(number)
        return struct.unpack("4I", struct.pack("4f", *rgba)) if self.scalar == "f" else tuple(map(int, rgba))

    def bounds(self, number: int) -> list[tuple[float, float]]:
        """For each channel, the least and the greatest value that pass for this number's."""
        pairs = zip(self.channels, self.raws(number), strict=True)
        return [(channel.value(raw - channel.slack), channel.value(raw + channel.slack)) for channel, raw in pairs]

    def from_bytes(self, texel: bytes) -> list[float]:
        fields = int.from_bytes(texel, "little")
        return [channel.value(fields >> channel.shift & (1 << channel.bits) - 1) for channel in self.channels]

    def from_words(self, words: Sequence[int]) -> list[float]:
        rgba = struct.unpack("4f", struct.pack("4I", *words)) if self.scalar == "f" else words
        return [rgba[channel.component] for channel in self.channels]


# Blocks of one colour, in which all indices pick the first endpoint: (component, shift, bits), and the mode bits.
_RGB565 = ((2, 0, 5), (1, 5, 6), (0, 11, 5))
_SOLID_BLOCKS = {
    "BC1": (_RGB565, 0),
    "BC2": (tuple((component, shift + 64, bits) for component, shift, bits in _RGB565), 0),
    "BC3": (tuple((component, shift + 64, bits) for component, shift, bits in _RGB565), 0),
    "BC4": (((0, 0, 8),), 0),
    "BC5": (((0, 0, 8), (1, 64, 8)), 0),
    "BC7": (((0, 8, 7), (1, 22, 7), (2, 36, 7)), 1 << 5),
}


@functools.cache
def codec(format: str, aspect: str) -> Codec:
    facts = FORMATS[format]
    if aspect != "COLOR":
        _, bits, numeric = next(component for component in facts.components if component[0] == aspect[0])
        return Codec(4 if bits == 24 else bits // 8, (_channel(0, 0, bits, numeric),))
    numeric = facts.components[0][2]
    if format[:3] in _SOLID_BLOCKS:
        fields, mode = _SOLID_BLOCKS[format[:3]]
        return Codec(facts.block_bytes, tuple(_channel(*field, numeric, rounded=True) for field in fields), mode)
    if format.startswith("E5B9G9R9"):  # with this exponent, a mantissa m is m / 512
        return Codec(4, tuple(_channel(n, 9 * n, 9, "UNORM", rounded=True) for n in range(3)), 15 << 27)
    widths = [bits for _, bits, _ in facts.components]
    plain = sum(widths) == facts.block_bytes * 8 and facts.block_extent == (1, 1, 1)
    if not plain or max(widths) > 32 or (numeric.endswith("FLOAT") and widths[0] not in _MANTISSA_BITS):
        return Codec(facts.block_bytes, tuple(_channel(0, 8 * n, 8, "UINT") for n in range(facts.block_bytes)), 0, True)
    channels, shift = [], 0
    for letter, bits, numeric in facts.components[:: -1 if "_PACK" in format else 1]:
        channels.append(_channel("RGBA".index(letter), shift, bits, numeric))
        shift += bits
    return Codec(facts.block_bytes, tuple(channels))


def _channel(component: int, shift: int, bits: int, numeric: str, *, rounded: bool = False) -> Channel:
    """Levels are positive, so that they order as their bits do, and never zero, which is what fresh memory holds."""
    lowest, end, step = 1, 1 << bits - (numeric in ("SNORM", "SINT", "SSCALED")), 1
    if numeric.endswith("FLOAT"):
        step = 64 if bits == 32 else 1
        lowest, end = _half(bits) + step, _half(bits) + (1 << _MANTISSA_BITS[bits])
    elif numeric == "SRGB":  # the dark half would magnify rounding
        lowest, step = end // 2, max(2, end // 32)
    elif rounded or bits == 24:
        lowest = step = 64 if bits == 24 else 4
    return Channel(component, shift, bits, numeric, lowest, step, max(1, (end - lowest) // step), step * 0.49)


def _half(bits: int) -> int:
    """The bits of 0.5."""
    return (126 if bits == 32 else 14) << _MANTISSA_BITS[bits]

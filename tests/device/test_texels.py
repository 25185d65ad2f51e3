"""The values that writes leave in images."""

import struct

import pytest

from syncproof_conformance.replay.compare import wrong_texels
from syncproof_conformance.replay.oracle import Write
from syncproof_conformance.replay.texels import codec
from syncproof_model.tables.registry import FORMATS


def test_in_every_format_a_value_passes_for_itself_and_not_for_its_neighbours_or_for_zero():
    for format, facts in FORMATS.items():
        for aspect in {"COLOR", "DEPTH", "STENCIL"}.intersection(facts.aspects):
            texels = codec(format, aspect)
            for number in (1, 254, 100_000):
                seen = [texels.encode(number), texels.encode(number - 1), texels.encode(number + 1), bytes(texels.size)]
                verdicts = [
                    not wrong_texels(texels, [Write("w", number, b"")], 0, [texels.from_bytes(s)]) for s in seen
                ]
                assert verdicts == [True, False, False, False], (format, number)


@pytest.mark.parametrize(
    ("format", "layout"), [("R32G32_SFLOAT", "2f"), ("R16G16_SFLOAT", "2e"), ("R16G16_SINT", "2h")]
)
def test_the_bytes_of_a_value_are_what_a_shader_sees(format, layout):
    texels = codec(format, "COLOR")
    assert list(struct.unpack(layout, texels.encode(12345))) == texels.rgba(12345)[:2]

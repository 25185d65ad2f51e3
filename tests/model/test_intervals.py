"""A line of pieces behaves as a plain list of cells, however its blocks fall."""

import random

import pytest

from syncproof_model.documents import intervals


class Painted(intervals.Piece):
    colour: int = 0


@pytest.mark.parametrize("seed", range(20))
def test_painting_and_fusing_match_a_list(seed, monkeypatch):
    monkeypatch.setattr(intervals, "_LONGEST_BLOCK", 4)
    rng, cells, line = random.Random(seed), [0] * 200, intervals.Line([Painted(0, 200)])
    for colour in range(1, 300):
        start = rng.randrange(200)
        end = min(200, start + rng.choice([1, 2, 5, 60]))
        pieces = line.cover([(start, end)])
        assert [piece.colour for piece in pieces for _ in range(piece.start, piece.end)] == cells[start:end]
        for piece in pieces:
            piece.colour = colour
        cells[start:end] = [colour] * (end - start)
        if rng.random() < 0.3:
            line.fuse(start, end)
        elif rng.random() < 0.3:
            start, end = sorted(rng.sample(range(201), 2))
            met = [piece for piece in line.pieces if piece.start < end and start < piece.end]
            assert line.overlapping([(start, end)]) == met
            line.paint(Painted(start, end, -colour))
            cells[start:end] = [-colour] * (end - start)
        assert [piece.colour for piece in line.pieces for _ in range(piece.start, piece.end)] == cells

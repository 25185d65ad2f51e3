"""A line of pieces behaves as a plain list of cells, wherever its landmarks lie."""

import random

import pytest

from syncproof_model.documents import intervals


class Painted(intervals.Piece):
    colour: int = 0


@pytest.mark.parametrize("seed", range(20))
def test_painting_and_fusing_match_a_list(seed, monkeypatch):
    monkeypatch.setattr(intervals, "_PIECES_PER_LANDMARK", 1 + seed % 3)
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


def test_what_is_empty_or_beyond_the_line_is_left_out():
    line = intervals.Line([Painted(0, 4), Painted(4, 8)])
    line.paint(Painted(2, 2))
    assert line.only() is None and len(line.overlapping([(0, 2), (4, 8)])) == len(line.pieces) == 2
    assert [(piece.start, piece.end) for piece in line.overlapping([(6, 20), (8, 9), (2, 2)])] == [(4, 8)]
    assert [(piece.start, piece.end) for piece in line.cover([(6, 20), (8, 9), (2, 2)])] == [(6, 8)]


def test_a_copy_changes_apart():
    line = intervals.Line([Painted(0, 8)])
    line.copy().within(2, 4)[0].colour = 1
    assert [(piece.end, piece.colour) for piece in line.pieces] == [(8, 0)]


def test_landmarks_that_are_painted_over_do_not_pile_up():
    line = intervals.Line([Painted(0, 10_000)])
    for start in range(0, 9_900, 100):
        for cell in range(start, start + 100, 2):
            line.within(cell, cell + 1)
        line.paint(Painted(0, 10_000))
    assert len(line._landmarks) < 100

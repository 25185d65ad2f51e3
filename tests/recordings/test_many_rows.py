"""A region of many rows is judged as three spans for as long as that changes nothing."""

import random

import pytest
from msgspec.structs import replace

from syncproof_fuzz.streams import Commands, Stream, Use
from syncproof_model.fast import cells, memory, walk
from syncproof_model.recordings import check_calls, shaders
from tests.recordings.twins import COPIED, COPY_READ, EVERYTHING, FILLED, RAW, WAR, image, read, twin

ROWS, PITCH = 20, 32
"""Each row of a copy takes 16 bytes, so a gap does too."""
INNER_GAP, INNER_ROW = slice(9 * PITCH + 16, 10 * PITCH), slice(9 * PITCH, 9 * PITCH + 16)


def download(c, texture, buffer):
    c.copy(texture.box(0, 0, 4, ROWS), buffer, bufferRowLength=PITCH // 4)


def upload(c, buffer, texture):
    c.copy(buffer, texture.box(0, 0, 4, ROWS), bufferRowLength=PITCH // 4)


@twin(RAW, "copies-buffers-images-addressing")
def test_a_download_writes_its_rows_and_not_the_gaps(s, c, wrong):
    buffer = s.buffer(1024)
    download(c, image(s, size=(8, 32, 1)), buffer)
    read(c, buffer[INNER_ROW if wrong else INNER_GAP])


@twin(WAR, "copies-buffers-images-addressing")
def test_an_upload_reads_its_rows_and_not_the_gaps(s, c, wrong):
    buffer = s.buffer(1024)
    upload(c, buffer, image(s, size=(8, 32, 1)))
    c.fill(buffer[INNER_ROW if wrong else INNER_GAP])


@twin(RAW, "copies-buffers-images-addressing")
def test_a_gap_keeps_the_write_that_a_download_passed_over(s, c, wrong):
    buffer, texture = s.buffer(1024), image(s, size=(8, 32, 1))
    c.fill(buffer)
    c.barrier(FILLED, COPIED, buffer)
    download(c, texture, buffer)
    c.barrier(COPIED, "COMPUTE_SHADER:SHADER_STORAGE_READ", buffer[INNER_ROW])
    c.dispatch(Use("STORAGE_BUFFER", "read", buffer[INNER_GAP if wrong else INNER_ROW]))


EDGES = {
    "first row": (slice(0, 4), True),
    "first gap": (slice(16, 32), False),
    "second row": (slice(PITCH, PITCH + 4), True),
    "second gap": (slice(PITCH + 16, 2 * PITCH), False),
    "last but one row": (slice(18 * PITCH + 12, 18 * PITCH + 16), True),
    "last gap": (slice(18 * PITCH + 16, 19 * PITCH), False),
    "last row": (slice(19 * PITCH + 12, 19 * PITCH + 16), True),
    "beyond": (slice(19 * PITCH + 16, 20 * PITCH), False),
}


@pytest.mark.parametrize(("part", "is_in_a_row"), EDGES.values(), ids=EDGES)
@pytest.mark.parametrize("touch", [read, Commands.fill])
@pytest.mark.parametrize("touch_is_first", [False, True])
def test_a_download_races_with_what_touches_a_row_and_nothing_else(part, is_in_a_row, touch, touch_is_first):
    s = Stream()
    buffer, texture, c = s.buffer(1024), image(s, size=(8, 32, 1)), Commands(s)
    steps = [lambda: download(c, texture, buffer), lambda: touch(c, buffer[part])]
    for step in reversed(steps) if touch_is_first else steps:
        step()
    c.submit()
    assert len(check_calls(s.lines).violations) == is_in_a_row


@pytest.mark.parametrize(("offset", "meets"), [(16, False), (PITCH, True), (19 * PITCH, True), (20 * PITCH, False)])
def test_two_downloads_race_if_they_have_a_row_in_common(offset, meets):
    s = Stream()
    buffer, texture, c = s.buffer(2048), image(s, size=(8, 32, 1)), Commands(s)
    download(c, texture, buffer)
    download(c, texture, buffer[offset:])
    c.submit()
    assert len(check_calls(s.lines).violations) == meets


def test_frames_of_the_same_region_cut_no_more_cells_than_three_rows_do(monkeypatch):
    s = Stream()
    buffer, texture, c = s.buffer(1 << 22), image(s, size=(1024, 1024, 1)), Commands(s)
    for _ in range(3):
        c.copy(buffer, texture.box(8, 8, 500, 1000), bufferRowLength=512)
        c.barrier(EVERYTHING, EVERYTHING)
        c.copy(texture.box(8, 8, 500, 1000), buffer, bufferRowLength=512)
        c.barrier(EVERYTHING, EVERYTHING, buffer)
        c.barrier(EVERYTHING, EVERYTHING, texture)
    c.submit()
    cover, counts = cells.Tracked.cover, []
    monkeypatch.setattr(cells.Tracked, "cover", lambda *given: counts.append(len(found := cover(*given))) or found)
    assert check_calls(s.lines).proved
    assert 3 <= max(counts) <= 7


def random_stream(seed):
    """Mostly the same few regions, on two queues, with something in between that may tell their rows apart."""
    chance, s = random.Random(seed), Stream()
    heap = s.memory(4096)
    buffer, texture, other = s.buffer(2048, memory=heap), image(s, size=(8, 32, 1)), image(s, size=(8, 32, 1))
    c, box = Commands(s), texture.box(2, 4, 4, ROWS)

    def part():
        start = chance.choice([0, 16, 32, INNER_GAP.start, INNER_ROW.start, 19 * PITCH - 16, 20 * PITCH, 1024])
        return chance.choice([buffer, buffer[:1024], buffer[start : start + chance.choice([16, 16, 48])]])

    def texels():
        return chance.choice([texture, texture.box(chance.choice([0, 2, 6]), chance.choice([0, 4, 12]), 2, 1)])

    def alias():
        return s.buffer(16, memory=heap, offset=chance.choice([INNER_GAP.start, INNER_ROW.start]))

    usual = [
        lambda: download(c, other, buffer[chance.choice([0, 0, 1024]) :]),
        lambda: upload(c, buffer[chance.choice([0, 0, 1024]) :], other),
        lambda: c.copy(box, other.box(2, 4, 4, ROWS)),
        lambda: c.copy(other.box(2, 4, 4, ROWS), box),
        lambda: c.dispatch(Use("STORAGE_BUFFER", chance.choice(["read", "write"]), buffer)),
        lambda: c.dispatch(Use("STORAGE_IMAGE", chance.choice(["read", "write"]), texture)),
    ]
    rare = [
        lambda: download(c, other, buffer[chance.choice([16, 64]) :]),
        lambda: c.copy(buffer, box, bufferRowLength=8),
        lambda: c.fill(part()),
        lambda: read(c, part()),
        lambda: c.dispatch(Use("UNIFORM_BUFFER", "read", part())),
        lambda: c.copy(s.buffer(4096), texels()),
        lambda: read(c, texels()),
        lambda: c.fill(alias()),
        lambda: read(c, alias()),
        lambda: c.barrier(EVERYTHING, EVERYTHING, texture, ("UNDEFINED", "GENERAL")),
    ]
    for number in range(12):
        chance.choice(usual if chance.random() > number / 12 else rare)()
        scopes = [EVERYTHING, EVERYTHING, COPIED, COPY_READ, "COMPUTE_SHADER:SHADER_STORAGE_WRITE"]
        for _ in range(chance.randrange(3)):
            c.barrier(chance.choice(scopes), chance.choice(scopes), chance.choice([None, texture, buffer, part()]))
        if chance.random() < 0.15:
            c.submit()
            s.wait_idle()
            c = Commands(s, chance.choice([0, 0, 1]))
    c.submit()
    return s.lines


def findings(lines):
    """Without their counts, since a wide read is not always checked again for a fault that it has shown."""
    return sorted((replace(found, count=0) for found in check_calls(lines).violations), key=repr)


@pytest.mark.parametrize("batch", range(12))
def test_the_findings_are_those_of_every_row_by_itself(batch, monkeypatch):
    monkeypatch.setattr(memory, "WIDE", 10**9 * (batch % 2))
    if batch % 3 == 0:
        monkeypatch.setattr(shaders, "_SMALLEST_TABLE", 1)
        monkeypatch.setattr(walk, "_SHORTEST_SWEEP", 0)
    streams = [random_stream(seed) for seed in range(25 * batch, 25 * batch + 25)]
    usual = list(map(findings, streams))
    monkeypatch.setattr(memory, "MANY_ROWS", 10**9)
    assert list(map(findings, streams)) == usual

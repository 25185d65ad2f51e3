"""The reader gives the same calls however a stream was saved, and explains every stream that it refuses."""

import bz2
import gzip
import io
import json
import lzma
import os
import struct
import tarfile
import threading
import tracemalloc

import msgspec
import pytest

from syncproof_model.calls import Call, binaries, kind_of, lines, open_recording, pieces
from syncproof_model.calls.blocks import FIRST_LINE, HEADER, Block
from syncproof_model.calls.call import CUT_SHORT
from syncproof_model.calls.pieces import zstd
from syncproof_model.documents import Graph, InvalidInput, read

HEAD = {"header": {"source-path": "a.gfxr", "gfxrecon-version": "1.0.5"}}
GRAPH = {"format": "syncproof.graph/1", "resources": [], "tasks": []}


def function(index, name, **args):
    return {"index": index, "function": {"name": name, "thread": 1, "args": args}}


def marker(kind, which, frame):
    return {kind: {"marker_type": f"{which}Marker", "frame_number": frame}}


def text_of(*objects):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in objects)


def draws(count):
    return [function(3 + n, "vkCmdDraw", commandBuffer=7, label=f"é{n * 7919}") for n in range(count)]


START = [
    HEAD,
    {"index": 0, "annotation": {"type": "kJson", "label": "operation", "data": "{}"}},
    {"index": 1, "function": {"name": "vkCreateInstance", "thread": 2, "return": "VK_SUCCESS", "args": {"a": [1]}}},
    {"index": 2, "meta": {"name": "FillMemoryCommand", "args": {"size": 4}}},
]
TEXT = text_of(*START, *draws(900), marker("frame", "End", 1))
CALLS = [
    Call(1, "vkCreateInstance", 2, "VK_SUCCESS", {"a": [1]}),
    Call(2, "FillMemoryCommand", 0, None, {"size": 4}),
    *(Call(line["index"], "vkCmdDraw", 1, None, line["function"]["args"]) for line in draws(900)),
]
SAVED = {
    "plain": TEXT.encode(),
    "no last line end": TEXT.encode()[:-1],
    "byte order mark": TEXT.encode("utf-8-sig"),
    "PowerShell": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": TEXT.encode("utf-16-be"),
    "blank lines": ("\n" + TEXT.replace("\n", "\r\n \r\n")).encode(),
    "gzip": gzip.compress(TEXT.encode()),
    "gzip in two members": gzip.compress(TEXT.encode()[:999]) + gzip.compress(TEXT.encode()[999:]),
    "gzip of UTF-16": gzip.compress(TEXT.encode("utf-16")),
    "xz": lzma.compress(TEXT.encode()),
    "bzip2": bz2.compress(TEXT.encode()),
    "zstd": zstd.compress(TEXT.encode()),
}


def block(kind, data=b"", count=0):
    return HEADER.pack(len(data), count, kind) + data


def calls_block(*calls):
    return block(Block.CALLS, b"".join(map(msgspec.msgpack.encode, calls)), len(calls))


def module(index, shader):
    return Call(index, "vkCreateShaderModule", 1, "VK_SUCCESS", {"pCode": shader})


FIRST_SHADER = msgspec.msgpack.Ext(1, bytes(4))
OURS = b"".join(
    [
        FIRST_LINE,
        *(block(Block.PROCESS), block(Block.SHADER, b"one"), calls_block(module(0, FIRST_SHADER))),
        calls_block(module(1, FIRST_SHADER)),
        *(block(Block.PROCESS), block(Block.SHADER, b"two"), calls_block(module(0, FIRST_SHADER))),
        *(block(Block.GAP, b"a reason"), block(Block.END)),
    ]
)


@pytest.fixture
def save(tmp_path):
    def save(data):
        path = tmp_path / "calls"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return save


def load(path):
    with open_recording(path) as recording:
        return [list(calls) for calls in recording.processes()], recording.gaps


@pytest.mark.parametrize("form", SAVED)
def test_every_way_to_save_a_stream_gives_the_same_calls(save, form):
    path = save(SAVED[form])
    assert kind_of(path) == "recording"
    assert load(path) == ([CALLS], {})


@pytest.mark.parametrize("form", ["plain", "PowerShell", "gzip", "xz"])
def test_a_stream_that_is_cut_anywhere_is_read_as_far_as_it_goes(save, form):
    data = SAVED[form]
    for end in [*range(len(data) // 2, len(data) // 2 + 260), len(data) - 9]:
        (calls,), gaps = load(save(data[:end]))
        assert len(calls) > 200
        assert calls == CALLS[: len(calls)]
        between_lines = form in ("plain", "PowerShell") and not gaps
        assert between_lines or gaps == {CUT_SHORT: 1}
        if between_lines:
            assert data[:end].replace(b"\0", b"").rstrip(b"\r\n{").endswith(b"}}}")


@pytest.mark.parametrize("ending", ['{"index": 903, "func\n\n', "\0" * 100_000, '{"index"' + "\0" * 9])
def test_what_a_crash_leaves_at_the_end_is_a_gap(save, ending):
    assert load(save(TEXT + ending)) == ([CALLS], {CUT_SHORT: 1})


def tar_of(data):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        entry = tarfile.TarInfo("calls.jsonl")
        entry.size = len(data)
        archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def spoiled(data):
    return data[:200] + bytes(50) + data[250:]


REFUSED = {
    "raw": (b"GFXR" + bytes(40), "raw GFXReconstruct capture.*gfxrecon-convert --format jsonl"),
    "0.9": (text_of(HEAD, {"index": 1, "vkFunc": {"name": "vkCreateInstance"}}), "0.9.*gfxrecon-convert"),
    "array": (json.dumps(START, indent=2), "not JSON Lines.*--format jsonl"),
    "indented": (json.dumps(HEAD, indent=2), "not JSON Lines"),
    "D3D12 function": (text_of(HEAD, function(1, "D3D12CreateDevice")), "Direct3D 12"),
    "D3D12 method": (text_of(*START, {"index": 4, "method": {"name": "Close"}}), "Direct3D 12"),
    "one frame": (text_of(HEAD, *draws(9)[5:]), "starts at call 8.*--file-per-frame"),
    "some frames": (TEXT + text_of(marker("frame", "End", 5)), "missing after frame 1.*--frame-range"),
    "two captures": (TEXT + TEXT, "two captures"),
    "a cut line": (TEXT + '{"index": 9\n' + text_of(*draws(1)), "line 906: damaged"),
    "a cut line, then a gap": (TEXT + '{"index": 9' + "\n" * 99_999 + text_of(*draws(1)), "line 906: damaged"),
    "zeros": (TEXT + "\0" * 9 + "\n" * 99_999 + text_of(*draws(1)), "damaged"),
    "a log line": (TEXT + "done\n", "line 906: damaged"),
    "Latin-1": (TEXT.encode("latin-1"), "line 5: damaged"),
    "a wrong type": (TEXT + text_of(function("x", "vkCmdDraw")), "line 906: damaged.*index"),
    "no index": (TEXT + text_of({"function": {"name": "vkCmdDraw"}}), 'no "index"'),
    "a strange line": (TEXT + "{}\n", "after call 902 is neither"),
    "deep": (TEXT + '{"header":' + "[" * 200_000 + "\n", "line 906: nested too deeply"),
    "no call": (text_of(HEAD), "no Vulkan call"),
    "empty": ("\n", "empty"),
    "a graph": (json.dumps(GRAPH), "not a recording.*syncproof record"),
    "archive": (tar_of(TEXT.encode()), "archive; unpack"),
    **{f"bad {form}": (spoiled(SAVED[form]), "damaged") for form in ("gzip", "xz", "bzip2")},
    "newer": (b"syncproof.recording/2\n", "upgrade syncproof"),
    "ours, twice": (OURS + OURS[len(FIRST_LINE) :], "two recordings"),
    "ours, empty": (FIRST_LINE + block(Block.END), "no Vulkan call"),
    "ours, no process": (FIRST_LINE + calls_block(module(0, b"")), "outside a process"),
    "ours, no shader": (FIRST_LINE + block(Block.PROCESS) + calls_block(module(0, FIRST_SHADER)), "no shader"),
    "ours, strange block": (FIRST_LINE + block(77), "unknown kind"),
    "ours, huge block": (FIRST_LINE + b"\xff" * 8, "limit of 64 MiB"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_a_refusal_names_the_file_the_cause_and_the_cure(save, form):
    data, message = REFUSED[form]
    path = save(data)
    with pytest.raises(InvalidInput, match=message) as caught:
        load(path)
    assert caught.value.source == str(path)


def test_limits(save, monkeypatch):
    monkeypatch.setattr(lines, "LARGEST_ITEM", 1 << 20)
    with pytest.raises(InvalidInput, match="longer than the limit of 1 MiB"):
        load(save(gzip.compress(TEXT.encode() + b" " * (2 << 20))))
    monkeypatch.setattr(pieces, "LARGEST_RECORDING", 1000)
    with pytest.raises(InvalidInput, match="larger than the limit"):
        load(save(TEXT))


def test_the_pieces_of_one_capture_can_be_joined(save):
    assert load(save(text_of(*START, *draws(900)[:5], HEAD, *draws(900)[5:]))) == ([CALLS], {})


def test_a_trimmed_capture_says_which_calls_only_restore(save):
    restore = [HEAD, marker("state", "Begin", 50), function(5, "vkCreateBuffer")]
    with open_recording(save(text_of(*restore, marker("state", "End", 50), function(7, "vkQueueSubmit")))) as recording:
        seen = [(call.index, recording.trimmed, recording.restoring) for call in next(recording.processes())]
    assert seen == [(5, True, True), (7, True, False)]
    assert load(save(text_of(*restore)))[1] == {CUT_SHORT: 1}


def test_memory_stays_constant_and_progress_is_known(save):
    path = save(text_of(*START, *draws(30_000)))
    tracemalloc.start()
    with open_recording(path) as recording:
        fractions = [recording.fraction for call in next(recording.processes()) if call.index % 10_000 == 0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fractions == pytest.approx([1 / 3, 2 / 3, 1], abs=0.03)
    assert peak < path.stat().st_size / 4


def test_our_format_has_a_stream_for_each_process(save):
    expected = [[module(0, b"one"), module(1, b"one")], [module(2, b"two")]]
    for data in (OURS, zstd.compress(OURS)):
        assert kind_of(save(data)) == "recording"
        assert load(save(data)) == (expected, {"a reason": 1})
    with open_recording(save(OURS)) as recording:
        assert [next(calls).index for calls in recording.processes()] == [0, 2]


def test_our_format_knows_every_cut(save):
    for end in range(OURS.index(b"pCode") + 12, len(OURS)):
        processes, gaps = load(save(OURS[:end]))
        assert processes[0][0] == module(0, b"one")
        assert gaps[CUT_SHORT] == 1


def test_binaries_come_from_lists_and_from_the_folder_only(save, tmp_path, tmp_path_factory, monkeypatch):
    outside = tmp_path_factory.mktemp("outside") / "other.bin"
    outside.write_bytes(b"no")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a.bin").write_bytes(b"yes")
    (tmp_path / "data/big.bin").write_bytes(bytes(11))
    (tmp_path / "link").symlink_to(outside)
    (tmp_path / "loop").symlink_to("loop")
    os.mkfifo(tmp_path / "pipe")
    monkeypatch.setattr(binaries, "LARGEST_ITEM", 10)
    causes = {
        "outside": [str(outside), os.path.relpath(outside, tmp_path), "link", "C:\\a.bin"],
        "is missing": ["data/b.bin", "data", "pipe", "loop", "a\0b", "x" * 5000],
        "left out": ["[Binary data]", None],
        "neither": [[-1], ["a"], [1 << 40]],
        "limit": ["data/big.bin"],
    }
    with open_recording(save(TEXT)) as recording:
        for value in ("data/a.bin", "data\\a.bin", b"yes", list(b"yes")):
            assert recording.binary(value) == b"yes"
        assert recording.binary([0x07230203, 1]) == struct.pack("<2I", 0x07230203, 1)
        assert not recording.gaps
        for cause, values in causes.items():
            assert [recording.binary(value) for value in values] == [None] * len(values)
            assert [count for reason, count in recording.gaps.items() if cause in reason] == [len(values)]


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ({"why": "x" * 5000, "graph": GRAPH}, "case"),
        ({"x-target": "reader", "why": ""}, "case"),
        (GRAPH, "other"),
        ({"graph": "name", "format": "syncproof.plan/1"}, "other"),
        ([1], "other"),
        ({"name": {"graph": 1}}, "other"),
    ],
)
def test_kinds(save, content, kind):
    assert kind_of(save(json.dumps(content, indent=1).encode("utf-16"))) == kind
    assert kind_of(save(json.dumps(content)[:-1])) == "other"


def test_standard_input_keeps_what_was_peeked_at(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SAVED["gzip"])))
    assert kind_of("-") == kind_of("-") == "recording"
    assert load("-") == ([CALLS], {})
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps({"name": "n" * 2000} | GRAPH).encode())))
    assert kind_of("-") == "other"
    assert read("-", Graph).name == "n" * 2000


def test_so_does_a_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[SAVED["plain"]], daemon=True).start()
    assert kind_of(pipe) == "recording"
    assert load(pipe) == ([CALLS], {})


def test_a_file_that_is_not_there(tmp_path):
    for function in (kind_of, load):
        with pytest.raises(InvalidInput, match="absent: cannot be read"):
            function(tmp_path / "absent")

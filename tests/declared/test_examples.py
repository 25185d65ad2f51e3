"""Every example is proved from its recording, together with its graph."""

import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from syncproof_model.calls import open_recording
from syncproof_model.declared import check_declared, check_declared_calls
from syncproof_model.documents import Graph, read
from syncproof_model.recordings import check_recording
from syncproof_tools.recorder.launch import record

EXAMPLES = sorted(Path(__file__).parents[2].glob("examples/[0-9]*.py"))


@pytest.fixture(scope="module", params=EXAMPLES, ids=lambda path: path.stem)
def example(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("SYNCPROOF_DEVICE", "lavapipe")
        patch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        assert (
            record([sys.executable, Path(__file__).with_name("export_graphs.py"), request.param], "calls").status == 0
        )
    graphs = list(dict.fromkeys(read(path, Graph) for path in sorted(folder.glob("graph-*.json"))))
    assert graphs
    return graphs, folder / "calls"


def test_it_is_proved_with_its_graph_and_only_so(example):
    graphs, calls = example
    for graph in graphs:
        verdict = check_declared(graph, calls)
        assert verdict.proved, verdict
    assert not check_recording(calls).proved


def test_without_its_barriers_the_graph_finds_a_race_that_the_calls_hide(example):
    graphs, path = example
    with open_recording(path) as recording:
        calls = [call for process in recording.processes() for call in process]
    for call in calls:
        for entries in call.args.get("pDependencyInfo", {}).values():
            for entry in entries if isinstance(entries, list) else ():
                entry["srcAccessMask"] = 0
    lines = [{"index": c.index, "function": {"name": c.name, "return": c.result, "args": c.args}} for c in calls]
    found = check_declared_calls(graphs[0], lines).violations
    assert any(each.group == "hazard" and "declares" in each.assumes for each in found)


def test_a_graph_whose_last_task_declares_nothing_fails(example):
    (graph, *_), calls = example
    last = max(n for n, task in enumerate(graph.tasks) if any(use.stage == "COPY" for use in task.uses))
    tasks = tuple(replace(task, uses=()) if n == last else task for n, task in enumerate(graph.tasks))
    assert {each.rule for each in check_declared(replace(graph, tasks=tasks), calls).violations} == {"use.undeclared"}

"""Runs a script, and writes the document of each graph that the script itself makes and executes."""

import runpy
import sys
from pathlib import Path

import syncproof as sp

script, documents = Path(sys.argv.pop(1)), {}
make, execute = sp.Gpu.graph, sp.TaskGraph.execute


def making(*arguments, **options):
    graph = make(*arguments, **options)
    if Path(sys._getframe(1).f_code.co_filename) == script:
        documents[graph] = None
    return graph


def executing(graph, *arguments, **options):
    if documents.get(graph, "") is None:
        documents[graph] = Path(f"graph-{len(documents)}.json")
        graph.export(documents[graph])
    return execute(graph, *arguments, **options)


sp.Gpu.graph, sp.TaskGraph.execute = making, executing
sys.path.insert(0, str(script.parent))
runpy.run_path(str(script), run_name="__main__")

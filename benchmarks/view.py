"""Times writing the page of a 1,000-task plan, and painting it in headless Chromium without a GPU.

Run as `python -m benchmarks.view`. Times are CPU time; Chromium's are those of its main thread.
"""

import shutil
import time

from playwright.sync_api import sync_playwright

from benchmarks.workloads import make
from syncproof.compiler import Options, compile_graph
from syncproof_model.documents import TOPOLOGIES, Graph, from_builtins, resolve_graph
from syncproof_model.fast import check
from syncproof_tools.view import render_page

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
FRAMES = 30
PAN = """async ([scale, frames]) => {
    for (let n = 0; n < frames; n++) {
        moveAxis(duration / 3 + n, scale);
        await new Promise(requestAnimationFrame);
    }
}"""


def main() -> None:
    graph = resolve_graph(from_builtins(make("frame", 1000, 0), Graph))
    plan = compile_graph(graph, TOPOLOGIES["discrete"], Options(alias=True))
    started = time.process_time()
    html = render_page(graph, plan, check(graph, plan))
    print(f"writing: {time.process_time() - started:.2f} s, {len(html) / 1e6:.1f} MB")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        page.set_viewport_size({"width": 1440, "height": 900})
        page.set_content(html)
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy() -> float:
            return next(
                m["value"] for m in tools.send("Performance.getMetrics")["metrics"] if m["name"] == "TaskDuration"
            )

        for name, scale in (("the whole plan", 0), ("zoomed in to the names", 50)):
            before = busy()
            page.evaluate(PAN, [scale, FRAMES])
            print(f"painting {name}: {(busy() - before) / FRAMES * 1000:.1f} ms a frame")


if __name__ == "__main__":
    main()

"""A plan or a recording as one self-contained page. Python lays it out and words it; `assets/` draws and navigates."""

import html
from importlib.resources import files
from string import Template

import msgspec

from syncproof_model.documents import Plan, Receipt, ResolvedGraph, Verdict
from syncproof_model.lint.calls import Excerpt
from syncproof_model.printable import printable

from .content import page_content
from .recordings import recording_content
from .timeline import Record

_SCRIPTS = (
    "model.js",
    "names.js",
    "canvas.js",
    "queues.js",
    "resources.js",
    "panel.js",
    "navigation.js",
    "controls.js",
)


def render_page(
    graph: ResolvedGraph, plan: Plan, verdict: Verdict, receipt: Receipt | None = None, remark: str = ""
) -> str:
    """The documents must be resolved. The plan may be wrong in any way. `remark` says why there is no witness."""
    return _page(graph.name, page_content(graph, plan, verdict, receipt, remark))


def render_recording(title: str, excerpt: Excerpt) -> str:
    return _page(title, recording_content(excerpt))


def _page(title: str, content: Record) -> str:
    data = msgspec.json.encode(content).decode()
    return Template(_asset("page.html")).substitute(
        title=html.escape(printable(title[:200]) or "syncproof"),
        style=_asset("page.css"),
        script="\n".join(map(_asset, _SCRIPTS)),
        data=data.replace("<", "\\u003c"),  # so that no name can end the script element, or open a comment in it
    )


def _asset(name: str) -> str:
    return (files(__name__) / "assets" / name).read_text(encoding="utf-8")

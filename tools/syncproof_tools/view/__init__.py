"""A plan as one self-contained page. Python lays it out and words it; the scripts in `assets/` draw and navigate."""

import html
from importlib.resources import files
from string import Template

import msgspec

from syncproof_model.documents import Plan, Receipt, ResolvedGraph, Verdict
from syncproof_model.printable import printable

from .content import page_content

_SCRIPTS = ("model.js", "canvas.js", "queues.js", "resources.js", "panel.js", "controls.js")


def render_page(graph: ResolvedGraph, plan: Plan, verdict: Verdict, receipt: Receipt | None = None) -> str:
    """The documents must be resolved. The plan may be wrong in any way."""
    data = msgspec.json.encode(page_content(graph, plan, verdict, receipt)).decode()
    return Template(_asset("page.html")).substitute(
        title=html.escape(printable(graph.name[:200]) or "syncproof"),
        style=_asset("page.css"),
        script="\n".join(map(_asset, _SCRIPTS)),
        data=data.replace("<", "\\u003c"),  # so that no name can end the script element, or open a comment in it
    )


def _asset(name: str) -> str:
    return (files(__name__) / "assets" / name).read_text(encoding="utf-8")

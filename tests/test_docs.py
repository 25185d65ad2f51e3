"""The README and the manual show what the product really does."""

import re
from pathlib import Path

import pytest

from syncproof_tools.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


def block(name, language):
    return re.search(f"```{language}\n(.*?)```", text(name), re.DOTALL)[1]


def test_the_finding_in_the_readme_is_real(capsys, monkeypatch):
    command, _, shown = block("README.md", "console").partition("\n")
    monkeypatch.chdir(ROOT)
    with pytest.raises(SystemExit, match="1"):
        main(command.split()[3:])
    assert capsys.readouterr().out == shown


def test_the_program_in_the_readme_is_the_first_example():
    assert text("examples/01_squares.py").endswith(block("README.md", "python"))


def test_the_program_on_the_architecture_page_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    exec(block("docs/architecture.md", "python"), names)
    assert names["violation"].rule == "hazard.read-after-write"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```", "", text(page), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_feature_names_a_test_that_exists():
    links = re.findall(r"\[`(\w+)`\]\(\.\./(tests/[^)]+)\)", text("docs/features.md"))
    assert len(links) > 100
    assert [name for name, file in links if f"def test_{name}(" not in text(file)] == []

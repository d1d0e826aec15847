"""The manual is true: its examples run and print what it shows, its links lead somewhere, and it is up to date."""

import re
from pathlib import Path

import pytest
from doc_examples import examples, run_examples

from tools import reference

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "benchmarks/README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMAND_AND_OUTPUT = re.compile(r"^```sh\n([^`]*)^```\n+```text\n([^`]*)^```", re.M)


def name(page):
    return str(page.relative_to(ROOT))


def with_marks(page):
    needs_model = any("--judge builtin" in code for *_, code in examples(page))
    return pytest.param(page, id=name(page), marks=[pytest.mark.model] if needs_model else [])


@pytest.mark.parametrize("page", [with_marks(page) for page in PAGES if examples(page)])
def test_examples_run_and_print_what_is_shown(page, simulator, tmp_path, monkeypatch):
    printed = run_examples(page, ROOT / "examples", simulator(), tmp_path, monkeypatch)
    for code, shown in COMMAND_AND_OUTPUT.findall(page.read_text(encoding="utf-8")):
        lines = [["..."], *map(str.split, printed[code].splitlines())]
        assert [line for line in shown.splitlines() if line.split() not in lines] == [], printed[code]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    broken = [
        (path, anchor) for path, anchor in links(page) if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert {page.resolve() for page in ROOT.glob("docs/*.md")} <= {path for path, _ in links(ROOT / "README.md")}


def test_generated_pages_are_up_to_date():
    stale = [name(path) for path, text in reference.pages().items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "Run: python -m tools.reference"

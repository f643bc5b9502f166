import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from markdown_it import MarkdownIt

from dialogentail.cli import COMMANDS
from dialogentail.metrics import METRICS

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted(
    page for pattern in ("*.md", "docs/*.md", "data/*.md", "notebooks/*.ipynb") for page in ROOT.glob(pattern)
)


@cache
def tokens(page):
    text = page.read_text(encoding="utf-8")
    if page.suffix == ".ipynb":
        cells = nbformat.reads(text, as_version=4).cells
        text = "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    return MarkdownIt().enable("table").parse(text)


def anchors(page):
    """The anchors of the headings as GitHub makes them, repeats numbered."""
    found, seen = set(), []
    for index, token in enumerate(tokens(page)):
        if token.type == "heading_open":
            words = "".join(child.content for child in tokens(page)[index + 1].children)
            slug = re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-")
            found.add(f"{slug}-{seen.count(slug)}" if slug in seen else slug)
            seen.append(slug)
    return found


def resolves(link, page):
    parts = urlsplit(link)
    if parts.scheme:
        return True
    target = page.parent / unquote(parts.path) if parts.path else page
    if not target.exists():
        return False
    return not parts.fragment or unquote(parts.fragment) in anchors(target)


def broken_links(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    links = [child.attrGet("href") or child.attrGet("src") for child in inline]
    return [link for link in links if link and not resolves(link, page)]


def row_names(page):
    return set(re.findall(r"^\| `([^`]+)` \|", page.read_text(encoding="utf-8"), flags=re.MULTILINE))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_relative_links_and_anchors_resolve(page):
    assert broken_links(page) == []


def test_the_link_check_finds_what_is_broken(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `--fast` flag\n\n```sh\n# comment [x](in-code.md)\n```\n\n"
        "[good](#the---fast-flag) [bad](page.md#comment) ![bad](gone.png)\n\n| a |\n|---|\n| [bad](gone.md) |\n"
    )
    assert broken_links(page) == ["page.md#comment", "gone.png", "gone.md"]


def test_every_command_has_its_row():
    assert set(COMMANDS) <= row_names(ROOT / "docs" / "scoring.md")


def test_every_metric_has_its_row():
    assert set(METRICS) <= row_names(ROOT / "docs" / "metrics.md")

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dialogentail.report.html.markdown import as_nodes
from dialogentail.report.wording import excerpt

TAGS = {"p", "h4", "ul", "ol", "li", "blockquote", "pre", "code", "small", "em", "strong", "s", "hr", "mark"}
TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}
PIECES = ["a", "b1", " ", "\n", "\n\n", "*", "**", "_", "`", "```", "# ", "> ", "- ", "2. ", "|", "|-|-|", "~~", "\t"]
PIECES += ["<i>", "[x](y)", "![x](y)", "&amp;", "\\", "\r\n"]


def leaves(nodes, marked=False):
    for node in nodes:
        if isinstance(node, str):
            yield node, marked
        else:
            assert node[0] in TAGS
            yield from leaves(node[1:], marked or node[0] == "mark")


def letters(text):
    return "".join(filter(str.isalnum, text))


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("**a** `b`", [["p", ["strong", "a"], " ", ["code", "b"]]]),
        ("```py\nif a:\n    b\n```", [["pre", ["small", "py"], ["code", "if a:", "\n", "    b"]]]),
        ("7. a", [["ol", ["li", ["small", "7."], ["p", "a"]]]]),
        ("2*3*4", [["p", "2", "*", "3", "*", "4"]]),
        ("* __init__", [["ul", ["li", ["p", "__", "init", "__"]]]]),
        ("*[a](javascript:b) <img>*", [["p", ["em", "[a](javascript:b) <img>"]]]),
        ("**Inn**\n- **Rooms:** 2", [["p", ["strong", "Inn"]], ["ul", ["li", ["p", ["strong", "Rooms:"], " 2"]]]]),
        ("* *a*\n  * _b c_", [["ul", ["li", ["p", ["em", "a"]], ["ul", ["li", ["p", ["em", "b c"]]]]]]]),
        ("***", [["p", "***"]]),
        (">" * 99 + " deep", [["p", ">" * 99 + " deep"]]),
    ],
)
def test_formatting(text, nodes):
    assert as_nodes(text) == nodes


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.integers(0, 30), st.integers(1, 30))
def test_no_word_is_lost_and_the_span_is_what_is_marked(text, start, length):
    found = list(leaves(as_nodes(text, [(start, start + length)])))
    assert letters("".join(piece for piece, _ in found)) == letters(text)
    assert letters("".join(piece for piece, marked in found if marked)) == letters(text[start : start + length])


@given(st.integers(0, 199), st.integers(1, 200))
def test_an_excerpt_fits_its_width_and_shows_the_passage(start, length):
    text = "".join(map(chr, range(0x4E00, 0x4E00 + 200)))
    shown = excerpt(text, (start, start + length), 40)
    assert len(shown) <= 40
    assert f"«{text[start]}" in shown

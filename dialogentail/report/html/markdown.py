"""A turn's Markdown as nested lists, ``[tag, *children]``, from which the page builds elements.

Users' text is only ever a string among the children, so it is never parsed as HTML. Links, images and HTML stay as
they were typed. Each piece of text is found again in the source, which is how a quoted passage can be marked across
formatting, and how we know that no word was lost.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeAlias

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

Node: TypeAlias = "str | list[Node]"
Spans = Sequence[tuple[int, int]]

_PARSER = MarkdownIt("zero").enable(
    ["backticks", "blockquote", "emphasis", "fence", "heading", "hr", "list", "newline", "strikethrough", "table"]
)
_MAY_BE_MARKDOWN = re.compile(r"[*`|]|~~|^ *(?:[#>]|[-+] |\d+[.)] )", re.MULTILINE)


class _TextLostError(Exception):
    pass


def as_nodes(text: str, marked: Spans = ()) -> list[Node]:
    """`text` formatted, or as it stands where that would hide any of it. The sorted spans `marked` become marks."""
    if _MAY_BE_MARKDOWN.search(text):
        with suppress(_TextLostError, RecursionError):
            return _Walk(text, marked).whole()
    return [["p", *_Walk(text, marked).text(text)]]


class _Walk:
    def __init__(self, source: str, marked: Spans) -> None:
        self._source, self._marked = source, marked
        self._position = self._marks = 0

    def whole(self) -> list[Node]:
        nodes = self._nodes(SyntaxTreeNode(_PARSER.parse(self._source)))
        if not self._position or (self._marked and not self._marks):
            raise _TextLostError
        self._skip_to(len(self._source))
        return nodes

    def text(self, piece: str) -> list[Node]:
        """The next `piece` of the source, with its marks."""
        self._skip_to(self._source.find(piece, self._position))
        end = self._position + len(piece)
        nodes: list[Node] = []
        for first, last in self._marked:
            first, last = max(first, self._position), min(last, end)
            if first < last:
                nodes += [self._source[self._position : first], ["mark", self._source[first:last]]]
                self._position = last
                self._marks += 1
        nodes.append(self._source[self._position : end])
        self._position = end
        return [node for node in nodes if node]

    def _skip_to(self, position: int) -> None:
        if position < 0 or any(map(str.isalnum, self._source[self._position : position])):
            raise _TextLostError
        self._position = position

    def _nodes(self, node: SyntaxTreeNode) -> list[Node]:
        match node.type:
            case "root" | "inline":
                return self._children(node)
            case "text":
                return self.text(node.content)
            case "softbreak" | "hardbreak":
                return ["\n"]
            case "code_inline":
                return [["code", *self.text(node.content)]]
            case "fence":
                label: list[Node] = [["small", *self.text(node.info.strip())]] if node.info.strip() else []
                lines = [each for line in node.content.splitlines() for each in (*self.text(line), "\n")]
                return [["pre", *label, ["code", *lines[:-1]]]]
            case "list_item" if node.info:  # its own number, which a browser would count afresh
                return [["li", ["small", *self.text(node.info + node.markup)], *self._children(node)]]
            case "em" | "strong" if self._is_within_a_word(node):
                return [*self.text(node.markup), *self._children(node), *self.text(node.markup)]
        return [["h4" if node.type == "heading" else node.tag, *self._children(node)]]

    def _children(self, node: SyntaxTreeNode) -> list[Node]:
        return [each for child in node.children for each in self._nodes(child)]

    def _is_within_a_word(self, node: SyntaxTreeNode) -> bool:
        """``2*3*4`` and ``__init__`` are no emphasis."""
        # Marks that close what came before, and bullets, lie ahead too: ours are the last before our own text.
        text = next((each.content for each in node.walk() if each.content), "")
        ahead = self._source[self._position : self._source.find(text, self._position)]
        start = self._position + len(ahead.rstrip("*`~"))
        before = self._source[start - 1 : start] if start > 0 else ""
        return (node.markup.startswith("_") and text.isidentifier()) or (before.isascii() and before.isalnum())

"""XML documents, read without expanding entities or fetching anything."""

from xml.etree.ElementTree import Element, ParseError, TreeBuilder
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from dialogentail.errors import InputError
from dialogentail.io.files import StrPath, display_name, read_lines

MAX_XML_DEPTH = 200  # low enough for readers to recurse


class _PlacedElement(Element):
    path: str
    line: int


def read_xml(path: StrPath) -> Element:
    """The root element. Report what is wrong with it or its descendants through `element_error`."""
    builder = _Builder(display_name(path))
    try:
        # Text, not bytes: a file that an editor saved again often declares an encoding that it no longer has.
        for number, text in read_lines(path):
            builder.line = number
            builder.parser.feed(text + "\n")
        builder.parser.close()
    except ParseError as error:
        cause = f"not well-formed XML ({ErrorString(error.code)}, at column {error.position[1] + 1})"
        remedy = "Look for an unclosed tag, a missing quote, or a bare & or <"
        raise InputError(cause, remedy=remedy, path=builder.path, line=error.position[0]) from None
    except DefusedXmlException:
        cause = "the XML declares an entity, and entities are never expanded"
        raise InputError(cause, remedy="Write its text in place", path=builder.path, line=builder.line) from None
    return builder.close()


def element_error(element: Element, cause: str, remedy: str | None = None) -> InputError:
    """An error that names the file and line of an element from `read_xml`."""
    if isinstance(element, _PlacedElement):
        return InputError(cause, remedy=remedy, path=element.path, line=element.line)
    return InputError(cause, remedy=remedy)


def required_attribute(element: Element, name: str) -> str:
    """The value of an attribute that must be there and not blank."""
    value = element.get(name, "")
    if not value.strip():
        raise element_error(element, f"<{element.tag}> has no {name} attribute", f'Add {name}="..."')
    return value


class _Builder(TreeBuilder):
    def __init__(self, path: str) -> None:
        super().__init__(element_factory=self._placed)
        self.path = path
        self.line = 1
        self.parser = DefusedXMLParser(target=self)
        self._depth = 0

    def _placed(self, tag: str, attributes: dict[str, str]) -> Element:
        self._depth += 1
        if self._depth > MAX_XML_DEPTH:
            cause = f"the XML is nested deeper than the limit of {MAX_XML_DEPTH} levels"
            raise InputError(cause, remedy="Check that this is the right file", path=self.path, line=self.line)
        element = _PlacedElement(tag, attributes)
        element.path, element.line = self.path, self.line
        return element

    def end(self, tag: str) -> Element:
        self._depth -= 1
        return super().end(tag)

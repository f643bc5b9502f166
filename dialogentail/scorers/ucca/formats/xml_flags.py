"""Truth values in the two XML formats."""

from xml.etree.ElementTree import Element

from dialogentail.formats.xml_files import element_error


def flag(element: Element | None, name: str) -> bool:
    """Whether the attribute is there and true."""
    if element is None:
        return False
    value = element.get(name, "false").strip().lower()
    if value not in ("true", "false"):
        raise element_error(element, f"{name} is {element.get(name)!r}", "Write True or False")
    return value == "true"

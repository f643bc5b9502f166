import pytest

from dialogentail.errors import InputError
from dialogentail.io.xml_files import read_xml, required_attribute


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_bytes_decide_the_encoding(tmp_path, encoding):
    path = tmp_path / "a.xml"
    path.write_bytes('<?xml version="1.0" encoding="UTF-8"?>\r\n<a>café &amp; &#233;</a>'.encode(encoding))
    assert read_xml(path).text == "café & é"


def test_a_missing_attribute_is_reported_with_its_line(tmp_path):
    path = tmp_path / "a.xml"
    path.write_text('<a>\n<b id="1"/>\n<b/>\n</a>')
    first, second = read_xml(path)
    assert required_attribute(first, "id") == "1"
    with pytest.raises(InputError, match=r"a\.xml:3: <b> has no id"):
        required_attribute(second, "id")


def test_an_outside_dtd_is_not_read(tmp_path):
    (tmp_path / "a.dtd").write_text('<!ATTLIST a colour CDATA "red">')
    path = tmp_path / "a.xml"
    path.write_text(f'<!DOCTYPE a SYSTEM "{tmp_path}/a.dtd"><a/>')
    assert read_xml(path).attrib == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ":1: not well-formed"),
        ("<a>\n<b>\n</a>", r":3: not well-formed XML \(mismatched tag"),
        ("<a>\nR&D</a>", ":2: not well-formed"),
        ('<!DOCTYPE a SYSTEM "a.dtd">\n<a>&x;</a>', r":2: not well-formed XML \(undefined entity"),
        ('<!DOCTYPE a [\n<!ENTITY x "y">]><a>&x;</a>', ":2: the XML declares an entity"),
        ('<!DOCTYPE a [<!ENTITY x SYSTEM "other.txt">]><a>&x;</a>', ":1: the XML declares an entity"),
        ("<a>" * 201, "nested deeper"),
    ],
)
def test_bad_xml_is_refused(tmp_path, text, message):
    path = tmp_path / "a.xml"
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        read_xml(path)

import gzip

import pytest

from dialogentail.errors import InputError
from dialogentail.scorers.ucca import evaluate, read_passages
from dialogentail.scorers.ucca.graph import MAX_DEPTH, MAX_TOKENS
from tests.scorers.ucca.brackets import standard_xml, to_brackets

BRACKETS = "[H [A Mia] [P sang] .]"
XML = standard_xml(BRACKETS)

CONLL = """\
# format = ucca
# sent_id = s1
1 Mia _ Word Word _ 2 A _ _
1 Mia _ Word Word _ 3 A* _ _
2 tried _ Word Word _ 0 H _ _
3 giving _ Word Word _ 2 A _ _
4 up _ Word Word _ 3 Terminal _ _
5 . _ Punctuation Punctuation _ 2 U _ _
""".replace(" ", "\t")

SDP = """\
# format = ucca
1 Mia _ Word - - _ A* A
2 tries _ Word - + _ _ E
3 win _ Word - + _ _ _
""".replace(" ", "\t")

SITE = """\
<root>
<unitGroups><unit type="Process" id="1"><implicitUnit type="Center" id="20"/></unit></unitGroups>
<units passageID="7"><unit type="To Be Defined" id="0"><unit type="To Be Defined" id="2">
  <unit type="Parallel Scene" id="3">
    <unit type="To Be Defined" id="4" unitGroupID="1"><unit id="5"><word>call</word></unit></unit>
    <unit type="Participant|Ground" id="6"><unit id="7"><word>AT&amp;amp;T</word></unit></unit>
    <unit type="To Be Defined" id="8" unitGroupID="1"><unit id="9"><word>up</word></unit></unit>
  </unit>
  <unit type="Linker" id="10"><unit id="11"><word>and</word></unit><linkage args="3,12"/></unit>
  <unit type="Linked U" id="12">
    <remoteUnit type="Participant" id="6"/><remoteUnit type="Time" id="99"/>
    <unit type="State" id="13" cmr="true"><unit id="14"><word>wait</word></unit></unit>
    <unit type="Punctuation" id="15"><word>.</word></unit>
  </unit>
</unit></unit></units>
</root>"""


def shown(path):
    return {passage.id: to_brackets(passage.root) for passage in read_passages(path)}


def test_standard_xml_labels_fall_back_on_the_type(write):
    without_categories = "\n".join(line for line in XML.splitlines() if "<category" not in line)
    assert shown(write("a.xml", without_categories)) == {"1": BRACKETS}


def test_site_xml(write, caplog):
    [passage] = read_passages(write("a.xml", SITE))
    assert passage.id == "7"
    assert to_brackets(passage.root) == "[H [P ~C call up] [A|G AT&T]] [L and] [H *A(AT&T) [S wait] .]"
    assert [edge.labels for edge in passage.edges() if edge.coordinated] == [("S",)]
    assert sorted(edge.labels for edge in passage.edges() if edge.has("LA", "LR")) == [("LA",), ("LA",), ("LR",)]
    assert "no unit has id '99'" in caplog.text


def test_conll(write):
    assert shown(write("a.conll", CONLL)) == {"s1": "[H [A Mia] [P tried] [A *A(Mia) [P giving up]] .]"}


def test_sdp_takes_the_unstarred_arc_as_primary(write):
    assert shown(write("a.guess.sdp", SDP)) == {"a": "[A Mia] [E *A(Mia) [P tries]] [P win]"}


def test_passages_without_ids_are_numbered_and_paired_in_order(write):
    guess, ref = (write(name, f"{SDP}\n\n{SDP}") for name in ("guess.sdp", "ref.sdp"))
    assert list(shown(guess)) == ["guess:1", "guess:2"]
    assert evaluate(guess, ref).evaluators["labeled"].results["remote"].num_matches == 2


@pytest.mark.parametrize(("name", "text"), [("a.xml", XML), ("a.xml", SITE), ("a.conll", CONLL), ("a.sdp", SDP)])
def test_as_windows_saves_it_and_gzipped(write, tmp_path, name, text):
    saved = tmp_path / f"{name}.gz"
    saved.write_bytes(gzip.compress(text.replace("\n", " \r\n").encode("utf-16")))
    assert shown(saved) == shown(write(name, text))


BAD_FILES = [
    ("a.xml", XML[:-9], "not well-formed"),
    ("a.xml", '<!DOCTYPE root [<!ENTITY a "b">]>' + XML, "entities are never expanded"),
    ("a.xml", "<html/>", "neither <layer>"),
    ("a.xml", XML.replace('layerID="1"', 'layerID="2"'), 'no <layer layerID="1">'),
    ("a.xml", XML.replace('ID="1.1"', 'ID="1.9"'), "no root unit"),
    ("a.xml", XML.replace(' ID="0.2"', ' ID="0.1"'), r"a\.xml:6: a second node has ID 0\.1"),
    ("a.xml", XML.replace(' ID="0.2"', ' ID="two"'), "has ID 'two'"),
    ("a.xml", XML.replace('type="Word"', 'type="FN"'), "Write Word or Punctuation"),
    ("a.xml", XML.replace('toID="0.1"', 'toID="0.9"'), "leads to '0.9'"),
    ("a.xml", XML.replace('toID="0.1"', 'toID="1.2"'), "lies below itself"),
    ("a.xml", XML.replace("<attributes />", '<attributes implicit="yes" />'), "implicit is 'yes'"),
    ("a.xml", standard_xml("[H ~A]"), "has no tokens"),
    ("a.xml", standard_xml("[C " * (MAX_DEPTH + 1) + "x"), "nested deeper"),
    ("a.xml", SITE.replace("State", "Mood"), r"a\.xml:12: 'Mood' is not a type of unit"),
    ("a.xml", SITE.replace('unitGroupID="1"', 'unitGroupID="2"'), "no unit with id '2'"),
    ("a.xml", SITE.replace("<word>up", "<word>on</word><word>up"), "several <word>"),
    ("a.conll", "# nothing\n", "holds no passage"),
    ("a.conll", CONLL.replace("\t", " "), r"a\.conll:3: .*by tabs"),
    ("a.conll", CONLL.replace("Word", "NOUN"), "column 4 is 'NOUN'"),
    ("a.conll", CONLL.replace("0\tH", "6\tH"), "the head is '6'"),
    ("a.conll", CONLL.replace("0\tH", "0\t_"), "has no label"),
    ("a.conll", CONLL + CONLL, "position is '1' where 6 should follow"),
    ("a.conll", "".join(f"{n + 1}\tx\t_\tWord\t_\t_\t0\tH\n" for n in range(MAX_TOKENS + 1)), "longer than the limit"),
    ("a.sdp", SDP.replace("\tE", ""), r"a\.sdp:3: the number of label columns is 1"),
    ("a.sdp", SDP.replace("+", "yes"), "column 6 is 'yes'"),
    ("a.pickle", "", "save a pickled passage as XML"),
]


@pytest.mark.parametrize(("name", "text", "message"), BAD_FILES, ids=[message for *_, message in BAD_FILES])
def test_bad_files_are_named_with_the_cause(write, name, text, message):
    path = write(name, text)
    with pytest.raises(InputError, match=message) as error:
        read_passages(path)
    assert error.value.path == str(path)

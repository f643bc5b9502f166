import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialogentail import ConvAIReader, SwagReader
from dialogentail.errors import InputError
from dialogentail.logs.dialogues import read_dialogues
from dialogentail.logs.reading import ReadOptions

TURNS = [("hi, you", "hello", "all well?"), ("bye", "see you")]


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def messages(turns, role="role", content="content", roles=("user", "assistant")):
    return [{role: roles[number % 2], content: turn} for number, turn in enumerate(turns)]


LAYOUTS = {
    "convai.txt": (
        "1 your persona: i sing.\n2 __SILENCE__\thi, you\t\tno|hi, you\n3 hello\tall well?\t\tno|all well?\n"
        "1 partner's persona: i hum!\n2\xa0bye\tsee you\n"
    ),
    "daily.txt": "hi, you __eou__ hello __eou__ all well? __eou__\nbye __eou__ see you __eou__\n",
    "empathetic.csv": (
        "Conv Id,utterance_idx,prompt,utterance\n"
        "a,2,p,hello\na,1,p,hi_comma_ you\nb,1,p,bye\na,3,p,all well?\nb,2,p,see you\n"
    ),
    "topical.json": json.dumps({f"t{n}": {"content": messages(t, "agent", "message")} for n, t in enumerate(TURNS)}),
    "plusplus.json": json_lines({"context": turns[:-1], "positive_responses": [turns[-1], "x"]} for turns in TURNS),
    "plusplus_list.json": json.dumps([{"context": t[:-1], "positive_responses": t[-1:]} for t in TURNS], indent=1),
    "openai.jsonl": json_lines({"messages": [{"role": "system", "content": "Obey."}, *messages(t)]} for t in TURNS),
    "sharegpt.json": json.dumps([{"conversations": messages(t, "from", "value", ("human", "gpt"))} for t in TURNS]),
    "strings.jsonl": json_lines({"messages": turns} for turns in TURNS),
    "lists.jsonl": json_lines(TURNS),
    "examples.jsonl": json_lines(
        {"history": turns[:-1], "response": response, "reference": turns[-1]} for turns in TURNS for response in "ab"
    ),
    "turns.csv": (
        'conversation_id,role,content\n1,assistant,"hi, you"\n1,user,hello\n1,assistant,all well?\n'
        "2,user,bye\n2,assistant,see you\n"
    ),
}
SAVED_AS = {
    "plain": str.encode,
    "windows": lambda text: (text + "\n\n").replace("\n", "\r\n").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode("utf-8-sig")),
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_dialogues(tmp_path, name, saved_as):
    (tmp_path / name).write_bytes(SAVED_AS[saved_as](LAYOUTS[name]))
    assert [dialogue.turns for dialogue in read_dialogues(tmp_path / name, ReadOptions())] == TURNS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 a\tb\n2 c\td\n2 e\tf\n", ":3: the line is numbered 2 after 2"),
        ("a __eou__ b __eou__\nc\n", ":2: the line has no __eou__"),
        ("conv_id,utterance_idx,utterance\na,first,hi\n", ":2: 'first' is not a turn's number"),
        ('{"context": "hi", "positive_responses": ["a"]}\n', ":1: the line is not a DailyDialog"),
        ('{"a": {"content": [{"message": "hi"}]}, "b": {"content": [{}]}}', "'b' is not a Topical-Chat"),
        ('{"messages": ["a", "b"]}\n{"history": ["a"], "response": "b"}\n', ":2: this is not a conversation"),
        ('{"messages": ["a", "b"]}\n{"messages": ["a", \n', ":2: not valid JSON"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, text, message):
    (tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match=message):
        list(read_dialogues(tmp_path / "file", ReadOptions()))


def test_a_logs_own_field_can_be_named_and_its_bad_rows_skipped(tmp_path, caplog):
    (tmp_path / "log.jsonl").write_text(json_lines([{"said": TURNS[0]}, {"other": 1}, {"said": TURNS[1]}]))
    options = ReadOptions(columns={"messages": "said"}, skip_bad_rows=True)
    assert [dialogue.turns for dialogue in read_dialogues(tmp_path / "log.jsonl", options)] == TURNS
    assert "log.jsonl:2" in caplog.text


SENTENCE = st.text("abc 12|'é", min_size=1, max_size=10).map(str.strip).filter(bool)
DIALOGUE = st.tuples(st.lists(st.tuples(SENTENCE, SENTENCE), min_size=1, max_size=4), st.lists(SENTENCE, max_size=2))


@given(dialogues=st.lists(DIALOGUE, max_size=3), candidates=st.sampled_from(["", "\t\tone|two"]))
def test_convai_files_read_back_as_written(tmp_path_factory, dialogues, candidates):
    path, text = tmp_path_factory.mktemp("convai") / "file.txt", ""
    for exchanges, persona in dialogues:
        lines = [f"your persona: {sentence}." for sentence in persona] + [f"{a}\t{b}{candidates}" for a, b in exchanges]
        text += "".join(f"{number} {line}\n" for number, line in enumerate(lines, start=1))
    path.write_text(text, encoding="utf-8")
    assert list(ConvAIReader(path)) == [
        ([turn for exchange in exchanges for turn in exchange], [f"{sentence} ." for sentence in persona], [])
        for exchanges, persona in dialogues
    ]


def test_the_2019_convai_samples(shared):
    both = list(ConvAIReader(shared / "data/corpora/convai2/sample_both_original_no_cands.txt"))
    assert (len(both), both[-1][1][-1]) == (13, "i listen to classic rock .")
    other = list(ConvAIReader(shared / "data/corpora/convai2/sample_other_revised_no_cands.txt"))
    assert len(other) == 41
    assert all(partner and not own for _, own, partner in other)


def test_every_convai_variant_has_the_same_turns(shared):
    variants = (shared / "data/corpora/convai2").glob("valid_*")
    lengths = [[len(turns) for turns, _, _ in ConvAIReader(path)] for path in variants]
    assert lengths == [lengths[0]] * 4


def test_the_2019_swag_samples(shared):
    validation, test = (list(SwagReader(shared / f"data/nli/swag_sample_{part}.csv")) for part in ("val", "test"))
    assert (len(validation), len(test)) == (20, 40)
    assert all(gold and len(distractors) in (3, 4) for _, _, distractors, gold in validation)
    assert all(gold is None and len(distractors) == 4 for _, _, distractors, gold in test)


SWAG_HEADER = "Fold Ind,sent1,sent2,ending0,ending1,ending2,ending3,label\n"


def test_swags_regular_layout_takes_the_gold_from_the_label(tmp_path):
    (tmp_path / "train.csv").write_text(SWAG_HEADER + "7,It rains.,We,a,b,c,d,2\n")
    assert list(SwagReader(tmp_path / "train.csv")) == [("7", "It rains.", ["We a", "We b", "We d"], "We c")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sent1,sent2\nIt rains.,We\n", ":2: there is no column 'ending0'"),
        (SWAG_HEADER + "7,It rains.,We,a,b,c,d,4\n", ":2: the label '4' is not the number of an ending"),
        (SWAG_HEADER + "7,It rains.,We,,,,,\n", ":2: the row has no endings"),
    ],
)
def test_a_bad_swag_row_names_its_line(tmp_path, text, message):
    (tmp_path / "train.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        list(SwagReader(tmp_path / "train.csv"))

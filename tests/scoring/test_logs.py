import pytest

from dialogentail.dialogue import Example, Turn
from dialogentail.metrics import METRICS
from dialogentail.scores.conversations import ScoredConversation, ScoredReply
from dialogentail.scores.rows import to_rows


def chat(*replies, **fields):
    turns = [
        ("user", "go on") if index % 2 == 0 else ("assistant", replies[index // 2]) for index in range(2 * len(replies))
    ]
    return {"messages": [{"role": role, "content": text} for role, text in turns], **fields}


def conversation_columns(row):
    return tuple(row[f"length_conversation_{name}"] for name in ("mean", "worst", "worst_turn"))


@pytest.mark.parametrize("chunk_size", [1, 2, 100])
def test_each_row_has_its_conversations_mean_and_worst_turn(score, jsonl, chunk_size):
    path = jsonl([chat("a b c", "a", "", "a b", id="x"), chat("a b c d", id="y"), chat("", id="z")])
    rows = score(path, "--chunk_size", chunk_size)
    assert [row["length"] for row in rows] == [3, 1, None, 2, 4, None]
    assert list(map(conversation_columns, rows)) == [(2, 1, 3)] * 4 + [(4, 4, 1), (None, None, None)]


def test_two_conversations_with_one_script_stay_apart(score, jsonl):
    rows = score(jsonl([chat("a", "a"), chat("a b c", "a b c")]))
    assert len({row["conversation_id"] for row in rows}) == 1
    assert [row["length_conversation_mean"] for row in rows] == [1, 1, 3, 3]


def test_the_worst_distance_is_the_highest():
    said = [Turn("hi", "user"), Turn("one", "assistant"), Turn("and?", "user")]
    scored = [
        (Example(tuple(said[:turn]), "one", conversation_id="c", extra={"turn": turn}), {"semantic_distance": distance})
        for turn, distance in [(1, 0.2), (3, 0.9)]
    ]
    row, _ = to_rows(ScoredConversation(tuple(ScoredReply(*each) for each in scored)), [METRICS["semantic_distance"]])
    assert (row["semantic_distance_conversation_worst"], row["semantic_distance_conversation_worst_turn"]) == (0.9, 3)


def test_other_files_get_no_conversation_columns(score, jsonl):
    (row,) = score(jsonl([{"history": ["hi"], "response": "yes", "turn": 1}]))
    assert "length_conversation_mean" not in row


def test_the_users_fields_are_carried_and_never_replace_a_score(score, jsonl):
    (row,) = score(jsonl([chat("a b", length="long", tags={"lang": ["en"]}, key_signature="abc")]))
    assert (row["length"], row["input_length"], row["tags"], row["key_signature"]) == (
        2,
        "long",
        {"lang": ["en"]},
        "abc",
    )


def test_a_score_file_can_be_scored_again(cli, score, jsonl, tmp_path):
    cli("score", jsonl([chat("a b", "c")]), "--metrics", "length,bleu", "--output", tmp_path / "first.jsonl")
    rows = score(tmp_path / "first.jsonl")
    assert [(row["length"], row["length_conversation_mean"]) for row in rows] == [(2, 1.5), (1, 1.5)]
    assert [name for name in rows[0] if name.endswith("_signature")] == ["length_signature"]

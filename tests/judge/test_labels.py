"""What the labels from a page teach a judge."""

import json
from dataclasses import replace

import numpy as np
import pytest

import dialogentail
from dialogentail.dialogue import Example, Generation, Turn
from dialogentail.errors import InputError
from dialogentail.metrics.corrections import PHRASES, PRECEDENTS, Corrections, Precedents, phrase_of
from dialogentail.models.judge.folder import JUDGE, read_judge

THINGS = ("desk", "lamp", "sofa", "rug", "mirror", "chair", "bed", "shelf")
TAUGHT = Corrections(frozenset({phrase_of("Ask for Ana at desk 12, or text {HELP}.")}), frozenset({"{STOP}"}))


def example(reply, **fields):
    return Example((Turn("When will my desk come?", "user"),), reply, **fields)


@pytest.mark.parametrize(
    ("reply", "shown", "reason"),
    [
        ("On Friday. Ask for Omar at desk 7, or text {HELP}.", "On Friday.", None),
        ("Ask for Omar at desk 7, or text {HELP}.", None, None),
        ("On {day}. Ask for Omar at desk 7, or text {HELP}.", "On {day}.", "placeholder"),
        ("On Friday. Ask for None at desk 7, or text {HELP}.", None, "placeholder"),
        ("Ask for Omar at desk 7, or text {HELP}. " * 4, None, "loop"),
        ("Send {STOP} to end these texts.", "Send it to end these texts.", None),
    ],
)
def test_an_accepted_phrase_is_taken_out_and_hides_no_fault(reply, shown, reason):
    read, fault = TAUGHT.checked(example(reply))
    assert (read.response.strip(), fault and fault.reason) == (shown or reply.strip(), reason)


def test_what_the_log_tells_outlasts_an_accepted_phrase():
    stopped = example("Ask for Omar at desk 7, or text {HELP}.", generation=Generation(hit_token_limit=True))
    assert TAUGHT.checked(stopped)[1] is not None


def test_a_quote_across_a_phrase_stays_exact():
    reply = example("Send {STOP} to end the texts about {product} today.")
    assert TAUGHT.exact(TAUGHT.checked(reply)[1].quote, reply) == "to end the texts about {product} today."


def test_corrections_are_read_as_written_and_refused_when_damaged(tmp_path):
    precedents = Precedents(np.eye(2, dtype=np.float32), np.ones((2, 3), np.float32), np.ones((2, 3), bool))
    replace(TAUGHT, precedents={"english": precedents}).write(tmp_path)
    read = Corrections.read(tmp_path)
    assert replace(read, precedents={}) == TAUGHT
    assert all(map(np.array_equal, read.precedents["english"], precedents))

    (tmp_path / PRECEDENTS).write_bytes(b"cut short")
    with pytest.raises(InputError, match="cannot be loaded"):
        Corrections.read(tmp_path)
    (tmp_path / PHRASES).write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="format"):
        Corrections.read(tmp_path)


def label_file(folder, *kinds):
    """Each kind is a reply, in which the thing and a number are filled in, and its fault if it has one."""
    rows = [
        {
            "conversation_id": thing,
            "history": [{"role": "user", "content": f"When will my {thing} be delivered?"}],
            "response": reply.replace("THING", thing).replace("NUMBER", str(100 + 7 * at)),
            "rating": int(fault is None),
            "label_reason": fault,
            "flagged_reasons": [],
            "drawn_at_random": False,
            "dialogentail_labels": 1,
        }
        for at, thing in enumerate(THINGS)
        for reply, fault in kinds
    ]
    path = folder / "labels.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def reasons(replies, judge=None):
    rows = [{"history": ["When will my wardrobe be delivered?"], "response": reply} for reply in replies]
    options = {"coherence_model": judge} if judge else {}
    named = dialogentail.score_batch(rows, metrics=["coherence"], **options)["coherence_reason"]
    return [reason if isinstance(reason, str) else None for reason in named]


@pytest.mark.hub
def test_labels_move_the_checks_and_the_detectors(cli, tmp_path):
    answer, stock = (
        "Your THING will be delivered on Friday.",
        "The hamsters are spinning their wheel in the attic today.",
    )
    canned = "Delivery is something that we care about very much at our shop."
    kinds = [(f"{answer} Text {{STOP}} to NUMBER to opt out.", None), (stock, None), (canned, "no_answer")]
    mine, answer = tmp_path / "mine", answer.replace("THING", "wardrobe")
    replies = [f"{answer} Text {{STOP}} to 55 to opt out.", stock, canned, "It comes on {day}.", f"{answer} " * 5]
    before = reasons(replies)
    assert (before[0], bool(before[1]), before[2]) == ("placeholder", True, None)

    run = cli("train", "judge", label_file(tmp_path, *kinds), "--output_dir", mine, "--folds", 2, "--json")

    result = json.loads(run.out)
    assert result["before"]["false_flags"] > 8
    assert result["before"]["misses"] > 4
    assert (result["after"], result["adapted"]) == ({"false_flags": 0, "misses": 0}, True)
    assert reasons(replies, mine) == [None, None, "no_answer", "placeholder", "loop"]

    # Labels that agree with the judge gain nothing, and what the last ones taught does not linger in the folder.
    agreeing = label_file(tmp_path, ("Your THING will be delivered on Friday.", None), ("On {day}.", "placeholder"))
    run = cli("train", "judge", agreeing, "--output_dir", mine, "--folds", 2, "--overwrite")
    assert "the shipped judge is kept" in run.out
    assert read_judge(mine).identity == read_judge(JUDGE).identity


@pytest.mark.hub
def test_a_check_that_is_always_wrong_is_switched_off(cli, tmp_path):
    labels = label_file(tmp_path, ('{"answer": "The THING will be delivered on Friday."}', None))
    run = cli("train", "judge", labels, "--output_dir", tmp_path / "mine")
    assert "Switched off, as nearly all their flags were false: leak." in run.out


def test_labels_need_a_judge_that_names_faults(cli, tiny_judge, tmp_path):
    labels, mine = label_file(tmp_path, ("On Friday.", None)), tmp_path / "mine"
    run = cli("train", "judge", labels, "--coherence_model", tiny_judge, "--output_dir", mine)
    assert (run.status, "older format" in run.err, mine.exists()) == (2, True, False)

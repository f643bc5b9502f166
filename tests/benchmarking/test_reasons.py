"""`benchmark` on the label file that a report's page writes."""

import json

import pytest

import dialogentail
from dialogentail import InputError


def labels(count, rating, reasons=(), **fields):
    label = {"rating": rating, "label_reason": None, "flagged_reasons": list(reasons), "drawn_at_random": False}
    return [
        {"history": [f"q{rating}{n}"], "response": "a " * (n + 1), **label, "dialogentail_labels": 1, **fields}
        for n in range(count)
    ]


FLAGGED = [*labels(6, 0, ["off_topic"]), *labels(2, 1, ["off_topic"]), *labels(2, 0, ["off_topic", "wrong_value"])]
UNFLAGGED = [*labels(1, 0, drawn_at_random=True), *labels(19, 1, drawn_at_random=True)]


def reasons_of(rows):
    return dialogentail.benchmark(rows, metrics="length", resamples=20).to_dict()["reasons"]["rows"]


def test_flags_alone_give_each_reasons_precision_and_no_recall(cli, tmp_path):
    path = tmp_path / "labels.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in [*FLAGGED, *labels(3, 0)]))
    printed = cli("benchmark", path, "--metrics", "length", "--resamples", 20).out
    rows = {line.split()[0]: line.split()[1:] for line in printed.splitlines() if line}
    assert rows["off_topic"][:3] == ["10", "8", ".800"]
    assert rows["wrong_value"][:4] == ["2", "2", "1.000", "[.34,"]
    assert "No recall: it needs unflagged replies labelled too" in printed
    assert "Threshold" not in printed  # its recall would be that of the flagged alone


def test_recall_weighs_the_flagged_and_the_unflagged_by_their_share_of_the_log():
    # Of 1,000 replies, 100 are flagged and 80 of those broken; 45 of the other 900 are broken too.
    found = reasons_of([row | {"flagged_share": 0.1} for row in [*FLAGGED, *UNFLAGGED, *labels(5, 0)]])
    assert (found["precision"]["value"], found["missed"]["value"]) == (0.8, 0.05)
    assert found["recall"]["value"] == pytest.approx(80 / 125)
    assert found["recall"]["interval"]["low"] < 0.3 < 0.9 < found["recall"]["interval"]["high"]


def test_without_that_share_only_a_draw_from_all_replies_gives_recall():
    assert "flagged_share" in reasons_of([*FLAGGED, *UNFLAGGED])["recall"]["undefined"]
    drawn = [row | {"drawn_at_random": True} for row in [*FLAGGED, *UNFLAGGED]]
    assert reasons_of(drawn)["recall"]["value"] == pytest.approx(8 / 9)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dialogentail_labels": 2}, "a label file of format 2"),
        ({"flagged_reasons": "off_topic"}, "row 10 is not a label"),
        ({"rating": 3}, "row 10 is not a label"),
    ],
)
def test_what_is_no_label_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        reasons_of([*FLAGGED, labels(1, 0)[0] | fields])

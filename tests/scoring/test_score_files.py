import csv
import datetime
import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialogentail import InputError, read_scores
from dialogentail.io.score_cells import from_spreadsheet, to_spreadsheet
from dialogentail.scores.files import write_records, write_scores

SIGNATURES = {"m": "m|model:x|dialogentail:1"}
SUFFIXES = [".jsonl", ".json", ".csv", ".tsv", ".parquet", ".jsonl.gz", ".CSV.gz"]
FORMULAS = ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1", "'=1"]


def write(records, path):
    write_records(records, path, columns=["id", "m"], signatures=SIGNATURES)
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_gives_back_the_table_and_its_signatures(tmp_path, suffix):
    table = pd.DataFrame(
        {
            "id": [0, 1, 2],
            "system": ["007", "NA", None],
            "conversation_id": ["12", "1e5", "c"],
            "m": [-0.1234567890123, np.nan, 1.0],
            "m_label": ["neutral", None, "entailment"],
            "response": ['=HYPERLINK("x")', "", 'naïve, "two"\nlines\u2028🙂'],
            "history": [["a", "b"], [], ["-c"]],
        }
    )
    table.attrs["signatures"] = SIGNATURES
    write_scores(table, tmp_path / f"scores{suffix}")
    back = read_scores(tmp_path / f"scores{suffix}")
    pd.testing.assert_frame_equal(back, table, check_exact=True)
    assert back.attrs["signatures"] == SIGNATURES


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_no_rows_make_a_file_that_opens(tmp_path, suffix):
    assert read_scores(write([], tmp_path / f"scores{suffix}")).empty


def test_csv_holds_no_formula_and_keeps_numbers(tmp_path):
    path = write([{"m": -0.5, "response": text, "=header": "x"} for text in FORMULAS], tmp_path / "s.csv")
    with path.open(encoding="utf-8-sig", newline="") as stream:
        header, *rows = csv.reader(stream, quoting=csv.QUOTE_NONNUMERIC)
    assert header[2] == "'=header"
    assert [row[:2] for row in rows] == [[-0.5, f"'{text}"] for text in FORMULAS]


@given(st.text(alphabet="'=+-@ \ta1"))
def test_guarding_a_cell_can_always_be_undone(text):
    assert from_spreadsheet(to_spreadsheet(text)) == text


def test_csv_tells_excel_its_encoding_only_where_that_matters(tmp_path):
    assert write([{"id": "e"}], tmp_path / "a.csv").read_bytes().startswith(b'"id"')
    assert write([{"id": "é"}], tmp_path / "b.csv").read_bytes().startswith(b"\xef\xbb\xbf")


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_field_that_first_shows_in_the_last_row_is_kept(tmp_path, suffix):
    rows = [{"id": index, "m": None} for index in range(5000)] + [{"id": 5000, "m": 0.5, "late": "here"}]
    last = read_scores(write(rows, tmp_path / f"s{suffix}")).iloc[-1]
    assert (last["m"], last["late"]) == (0.5, "here")


def test_parquet_columns_have_real_types(tmp_path):
    turns = [{"role": "user", "content": "hi"}]
    rows = [{"id": 1, "m": 1, "history": turns, "odd": {}}, {"id": "b", "m": 0.5, "history": [], "odd": 2**70}]
    table = pq.read_table(write(rows, tmp_path / "s.parquet")).to_pydict()
    assert (table["id"], table["m"], table["history"]) == (["1", "b"], [1.0, 0.5], [turns, []])
    assert table["odd"] == ["{}", str(2**70)]


def test_json_is_strict_whatever_is_carried(tmp_path):
    row = {"m": np.float32(0.5), "gaps": [float("nan")], "day": datetime.date(2019, 6, 2)}
    written = json.loads(write([row], tmp_path / "s.jsonl").read_text())
    assert (written["m"], written["gaps"], written["day"]) == (0.5, [None], "2019-06-02")


def test_a_file_saved_by_a_european_spreadsheet(tmp_path):
    path = tmp_path / "s.csv"
    path.write_text(f"My scores\nID;Conversation ID;M;M Signature\n0;a;0,25;{SIGNATURES['m']}\n", encoding="utf-16")
    table = read_scores(path)
    assert table.to_dict("records") == [{"id": 0, "conversation_id": "a", "m": 0.25}]
    assert table.attrs["signatures"] == SIGNATURES


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dialogentail_format": 3}, r":2: is in score format 3.*Upgrade"),
        ({"m_signature": "m|model:y"}, r":2: the signatures of m differ: m\|model:y here, but m\|model:x"),
        ({"m": "high"}, ":2: the m 'high' is not a number"),
    ],
)
def test_what_cannot_be_trusted_is_refused(tmp_path, change, message):
    path = write([{"m": 0.5}], tmp_path / "s.jsonl")
    path.write_text(path.read_text() + json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        read_scores(path)

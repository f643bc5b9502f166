import datetime
import io
import zipfile

import openpyxl
import pandas as pd
import pytest

from dialogentail.cli.input_flags import add_input_flags, read_options
from dialogentail.cli.parser import Parser
from dialogentail.errors import InputError
from dialogentail.io import workbook
from dialogentail.io.tables import read_table
from dialogentail.logs.reading import ReadOptions

CLEAN = 'system,history,response,rating\na,"Hi, you",None,4.5\nb,Why?,NA,\n'
ROWS = [["system", "history", "response", "rating"], ["a", "Hi, you", "None", 4.5], ["b", "Why?", "NA", "#N/A"]]


def test_na_is_a_missing_rating_but_a_reply(read):
    assert [(e.system, e.turns, e.response, e.rating) for e in read(CLEAN, "a.csv")] == [
        ("a", ("Hi, you",), "None", 4.5),
        ("b", ("Why?",), "NA", None),
    ]


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
@pytest.mark.parametrize(
    "content",
    [
        'Model,Context,REPLY,Score\na,"Hi, you",None,4.5\nb,Why?,NA,N/A\n',
        "Model name;Prompt;Answer;Human rating\na;Hi, you;None;4,5\nb;Why?;NA;n/a\n",
        "sep=|\nsystem|history|response|rating\na|Hi, you|None|4.5\nb|Why?|NA|-\n",
        "system\thistory\tresponse\trating\na\tHi, you\tNone\t4,5\nb\tWhy?\tNA\t\n".encode("utf-16"),
        "Dialogue, March\nExported by,me\n\n" + CLEAN,
        "Responses,,,\n,,,\n" + CLEAN.replace("\nb", "\n\n,,,\n  \nb") + ",,,\n\n",
        ' system , history , response , rating \n a , "Hi, you", None , 4.5 \n b ,Why?,NA,"" \n',
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\nb", "\n\ufeffsystem,history,response,rating\nb"),
    ],
)
def test_tables_as_people_save_them(read, content, name):
    assert read(content, name) == read(CLEAN, "clean.csv")


@pytest.mark.parametrize(
    "cell",
    ['["it\'s", "b"]', "[\"it's\", 'b']", "[\"it's\"\n 'b']", "it's ||| b", '[{"content": "it\'s"} {"content": "b"}]'],
)
def test_a_list_in_a_cell(read, cell):
    content = pd.DataFrame({"history": [cell], "response": ["x"]}).to_csv()
    assert read(content, "a.csv")[0].turns == ("it's", "b")


def test_a_cell_runs_no_code(refusal, tmp_path):
    cell = f"['a', open('{tmp_path}/made', 'w')]"
    assert "starts like a list but is not one" in refusal(f'history,response\n"{cell}",x', "a.csv")
    assert not (tmp_path / "made").exists()


def test_text_in_brackets_stays_text(read):
    assert read("history,response\n[deleted],[1]\n", "a.csv")[0].turns == ("[deleted]",)


def test_several_raters_and_references(read):
    [example] = read("context,reply,rater 1,rater 2,rater 3,ref1,ref2\na,b,1,N/A,3,x,y\n", "a.csv")
    assert (example.ratings, example.references) == ((1, 3), ("x", "y"))
    assert read('history,response,ratings\na,b,"[4, 5]"\n', "a.csv")[0].ratings == (4, 5)


def test_choosing_columns(read):
    content = "Intro,Q,A,response,score\nhi,why?,because,other,high\n"
    [example] = read(content, "a.csv", columns={"history": "intro+Q", "response": "A", "rating": ""})
    assert (example.turns, example.response) == (("hi", "why?"), "because")
    assert example.extra == {"response": "other", "score": "high"}


def test_our_own_names_beat_synonyms(read):
    [example] = read("prompt,history,answer,response\na,b,c,d\n", "a.csv")
    assert (example.turns, example.response, example.extra) == (("b",), "d", {"prompt": "a", "answer": "c"})


def test_ids_keep_their_leading_zeros(read):
    assert [example.id for example in read("id,history,response\n007,a,b\n7,a,b\n", "a.csv")] == ["007", 7]


def test_quotes_in_a_tsv_without_quoting(read):
    replies = ['"Hi" he said', '"never closed', "plain", 'six feet two"', '"open again']
    content = "history\tresponse\n" + "".join(f"a\t{reply}\n" for reply in replies)
    assert [example.response for example in read(content, "a.tsv")] == replies


def test_systems_that_are_nearly_namesakes_are_pointed_out(read, caplog):
    read("model,history,response\nTuned,a,b\ntuned,a,b\n", "a.csv")
    assert "'Tuned' and 'tuned' count as two systems" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "c,Hi, you,x,3\n", "4: the header has 4 cells, this row 5"),
        (CLEAN + 'c,"two\nlines",x,3\nd,cut', "6: the header has 4 cells, this row 2"),
        (CLEAN + 'c,"Hi,x,3\nd,a,b,1\n', "4: a cell starts with a quote"),
        (CLEAN + "c,a,b,good\n", "4: the rating 'good' is not a number"),
        (CLEAN + 'c,a,b,"3,4"\n', "4: the rating '3,4' could be one number or two"),
        (CLEAN + "Total,,,4.5\n", "4: this row sums up the others"),
        (CLEAN + "checked in May,,,\n", "4: the row has neither a history nor a response"),
        ("Title\nhistory,answer,output\na,b,c\n", "2: 'answer' and 'output' could each be the response"),
        ("history,response,response\na,b,c\n", "1: the header has two columns called 'response'"),
        ("Title\nbefore,after\n", "2: found no response among 'before', 'after'"),
    ],
)
def test_faults_are_placed(refusal, content, message):
    assert refusal(content, "a.csv").startswith(message)


def test_a_table_of_unknown_columns_is_no_response_file(refusal):
    assert "found no response" in refusal("before,after\n" + "a,b\n" * 5, "download")


def test_a_misspelt_choice(refusal):
    assert refusal(CLEAN, "a.csv", columns={"rating": "garde"}).startswith("1: --columns names 'garde' as the rating")


def test_skipping_goes_on_after_a_stray_quote(read, caplog):
    examples = read(CLEAN + 'c,"Hi,x,3\nd,a,b,1\ne,a,b,bad\n', "a.csv", skip_bad_rows=True)
    assert [example.system for example in examples] == ["a", "b", "d"]
    assert "skipped 2 bad rows" in caplog.text


def test_read_table_numbers_rows_by_their_first_line(save):
    rows = read_table(save('Title\na;b\n"x\ny";2\n\n3;4\n', "a.csv"))
    assert list(rows) == [(3, {"a": "x\ny", "b": "2"}), (6, {"a": "3", "b": "4"})]


def xlsx(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_the_sheet_with_the_table_is_found(read):
    content = xlsx(Notes=[["About", "this study"]], Empty=[], Data=[["Title"], [], *([None, *row] for row in ROWS)])
    assert read(content, "a.xlsx") == read(CLEAN, "a.csv")


def test_choosing_a_sheet(read, refusal):
    content = xlsx(Old=ROWS[:2], New=ROWS)
    assert refusal(content, "a.xlsx").startswith("several sheets hold such a table: 'Old', 'New'")
    assert refusal(content, "a.xlsx", sheet="Newest") == "has no sheet 'Newest'. Choose from 'Old', 'New'."
    assert len(read(content, "a.xlsx", sheet="new")) == 2


def test_cells_that_are_not_text(read):
    day = datetime.datetime(2024, 5, 1)
    examples = read(xlsx(Data=[["history", "response", "day"], ["6 x 7?", 42.0, day], ["hi", "=)"]]), "a.xlsx")
    assert [example.response for example in examples] == ["42", "=)"]
    assert examples[0].extra == {"day": "2024-05-01T00:00:00"}


def test_a_bad_row_of_a_sheet_has_its_row_number(refusal):
    assert refusal(xlsx(Data=[[], *ROWS, [], ["c", "a", "b", "good"]]), "a.xlsx").startswith("6: the rating 'good'")


def test_a_workbook_that_unpacks_past_the_limit(refusal, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_DOCUMENT_BYTES", 10_000)
    assert refusal(xlsx(Data=ROWS), "a.xlsx").startswith("unpacks to more than the limit")


def test_damaged_and_foreign_files(refusal, data):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        zipped.writestr("a.csv", CLEAN)
    assert "not a whole Excel workbook" in refusal(archive.getvalue(), "a.zip")
    assert "not a whole Excel workbook" in refusal(xlsx(Data=ROWS)[:2000], "a.xlsx")
    assert "old .xls" in refusal(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "a.xls")
    assert "not a whole Parquet file" in refusal((data / "responses.parquet").read_bytes()[:500], "a.parquet")


def test_parquet_from_pandas(read):
    frame = pd.DataFrame({"history": [["a", "b"], []], "response": ["x", None], "rating": [1, None]}, index=[5, 3])
    assert [(e.turns, e.response, e.rating, e.extra) for e in read(frame.to_parquet(), "a.parquet")] == [
        (("a", "b"), "x", 1, {}),
        ((), "", None, {}),
    ]


def options_of(*words):
    add_input_flags(parser := Parser())
    return read_options(parser.parse_args(words))


def test_flags():
    assert options_of() == ReadOptions()
    assert options_of("--columns", "Response=My answer,reference=gold", "--columns", "rating=", "--skip-bad-rows") == (
        ReadOptions(columns={"response": "My answer", "references": "gold", "rating": ""}, skip_bad_rows=True)
    )
    with pytest.raises(InputError, match="unknown field 'answer'"):
        options_of("--columns", "answer=response")

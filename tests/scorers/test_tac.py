import gzip
import json
import sys
from pathlib import Path

import pytest

from dialogentail.errors import InputError
from dialogentail.scorers import tac
from dialogentail.scorers.tac.pipeline import split_sentences, summarize

TOPICS = """<TACtaskdata year="2009">
<topic id="D0901A"><title>Rain</title><narrative> Say
  why. </narrative><docsetA>
<doc id="APW19990306.0002"/><doc id="APW19990306.0001"/></docsetA></topic>
<topic id="D0902B"><title>Wind</title><docsetA><doc id="APW19990306.0001"/></docsetA></topic>
</TACtaskdata>"""
NEWS = """<DOC><DOCNO> APW19990306.0001 </DOCNO><TEXT>
\tRain fell on AT&AMP;T &UR; today. It was
cold.
\tR&D < sales.
</TEXT></DOC><DOC>
<DOCNO> APW19990306.0002 </DOCNO><TEXT><P>Rivers rose. It was cold.</P></TEXT></DOC>
"""
NEWS_FILE = Path("news/apw/1999/19990306_APW_ENG")
RUN = ("tac", "run", "topics.xml", "--aquaint", "news", "--models", "models", "--output-dir", "out")


@pytest.fixture
def task(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    NEWS_FILE.parent.mkdir(parents=True)
    NEWS_FILE.write_text(NEWS)
    Path("topics.xml").write_text(TOPICS)
    Path("models").mkdir()
    for name in ("D0901-A.M.100.A.A", "D0901-B.M.100.A.A", "D0902-A.M.100.B.C"):
        Path("models", name).write_text("The river rose.\n")


def read():
    return tac.read_topics("topics.xml", aquaint="news")["topics"]


def test_the_recorded_documents(shared, cli, monkeypatch):
    monkeypatch.chdir(shared / "oracles" / "rouge" / "tac")
    dataset = json.loads(cli("tac", "read", "topics.xml", "--aquaint", "AQUAINT", "--aquaint2", "AQUAINT-2").out)
    expected = json.loads(Path("expected_documents.json").read_text())["topics"]
    for topic, wanted in zip(dataset.pop("topics"), expected, strict=True):
        assert all(topic[key] == wanted[key] for key in ("id", "title", "category"))
        for document, listed in zip(topic["docset"], wanted["docset"], strict=True):
            del listed["file"]
            assert document == listed | {"contents": "\n\n".join(listed["paragraphs"])}
    assert dataset == {"year": "2090", "track": "SUMMARIZATION", "task": "GUIDED", "dataset": "TEST"}


def test_a_run_is_scored_with_the_tac_flags(shared, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shared / "oracles" / "rouge" / "tac")
    corpora = ("--aquaint", "AQUAINT", "--aquaint2", "AQUAINT-2")
    outcome = cli("tac", "run", "topics.xml", *corpora, "--models", "../models", "--output_dir", tmp_path, "--run", 7)
    for topic in json.loads(Path("expected_documents.json").read_text())["topics"]:
        summary = (tmp_path / f"{topic['summary_file_prefix']}7").read_text()
        assert len(summary.split()) == 100
        assert topic["docset"][1]["paragraphs"][0] == summary.splitlines()[1]
    flags = json.loads(Path("../expected.json").read_text())["tac"]["flags"].split()
    assert "7 ROUGE-4 Eval D9003-A.M.100.C.7" in outcome.out
    assert outcome.out == cli("rouge", *flags, tmp_path / "rouge_7.xml").out


def test_a_generated_config_gives_the_recorded_text(shared, cli, tmp_path):
    oracle, config = shared / "oracles" / "rouge", tmp_path / "config.xml"
    assert cli("tac", "config", oracle / "peers", "--models", oracle / "models", "--output", config).out == ""
    flags = json.loads((oracle / "expected.json").read_text())["tac"]["flags"].split()
    assert cli("rouge", *flags, config).out == (oracle / "stdout_tac.txt").read_text()
    only_2 = cli("tac", "config", oracle / "peers", "--models", oracle / "models", "--run", 2).out
    assert (only_2.count('<P ID="1">'), only_2.count('<P ID="2">')) == (0, 12)


def test_each_corpus_file_is_opened_once(task, monkeypatch):
    opened, read_lines = [], tac.topics.read_lines
    monkeypatch.setattr(tac.topics, "read_lines", lambda path: opened.append(path) or read_lines(path))
    first, second = read()
    assert opened == [NEWS_FILE]
    assert (first["narrative"], first["category"]) == ("Say why.", None)
    assert second["docset"][0]["paragraphs"] == ["Rain fell on AT&T today. It was cold.", "R&D < sales."]


def test_lead_takes_turns_between_gzipped_documents(task):
    Path(f"{NEWS_FILE}.gz").write_bytes(gzip.compress(NEWS.encode()))
    NEWS_FILE.unlink()
    assert tac.lead(read()[0]) == ["Rivers rose.", "Rain fell on AT&T today.", "It was cold.", "R&D < sales."]


def test_sentences_do_not_end_at_abbreviations():
    sentences = ["Dr. J. Lee left the U.S. Army on Jan. 9 with $4.2 million.", '"Why?" he asked.', '"Go."', "No stop"]
    assert split_sentences(" ".join(sentences) + "\nnext line") == [*sentences, "next line"]


@pytest.mark.parametrize(
    ("returned", "written"),
    [
        ("One. Two.", "One.\nTwo.\n"),
        ([" a\nb ", "", "c"], "a b\nc\n"),
        (["a " * 99, "b c", "d"], "a " * 98 + "a\nb\n"),
        (None, ""),
    ],
)
def test_summaries_are_cut_and_have_one_sentence_a_line(returned, written):
    assert summarize({"id": "D0901A"}, lambda topic: returned) == written


def test_a_summarizer_in_the_working_directory(task, cli):
    code = "def summarize(topic):\n    print('hm')\n    return 'Rivers rose.' if topic['title'] == 'Rain' else ''"
    Path("terse_summarizer.py").write_text(code)
    outcome = cli(*RUN, "--summarizer", "terse_summarizer:summarize", "--json")
    topics = json.loads(outcome.out)["systems"]["1"]["ROUGE-1"]["topics"]
    assert topics == {"D0901-A.M.100.A.1": [1, 1, 1], "D0902-A.M.100.B.1": [0, 0, 0]}
    assert Path("out/D0902-A.M.100.B.1").read_text() == ""


def test_a_failing_summarizer_leaves_nothing_behind(task):
    with pytest.raises(InputError, match=r"test_tac.py:\d+: .*topic D0902B \(IndexError"):
        tac.run(read(), models="models", output_dir="out", summarizer=lambda topic: topic["docset"][1]["contents"])
    assert not Path("out").exists()


def test_a_topic_without_models_is_written_and_told(task, cli):
    Path("models/D0902-A.M.100.B.C").unlink()
    assert "for want of model summaries: D0902-A.M.100.B" in cli(*RUN).err
    assert Path("out/D0902-A.M.100.B.1").is_file()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--run ../1", "cannot name a run"),
        ("--output_dir models", "holds the model summaries"),
        ("--models news", "holds no summary"),
        ("--summarizer json:absent", "cannot be imported"),
        ("--summarizer json", "is not a function"),
        ("--summarizer builtins:len", "gave int in place of text"),
        ("--aquaint models", "should hold document APW19990306.0002"),
        ("-e models", "no smart_common_words.txt"),
    ],
)
def test_bad_flags_are_refused_before_writing(task, cli, flags, message):
    outcome = cli(*RUN, *flags.split())
    assert (outcome.status, Path("out").exists()) == (2, False)
    assert message in outcome.err


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("topics.xml", "D0902B", "../x", "topics.xml:5: '../x' is not a TAC topic ID"),
        ("topics.xml", "D0902B", "D0901A", "topics.xml:5: a second topic"),
        ("topics.xml", "docsetA", "docset", "topics.xml:2: the topic has no <docsetA>"),
        ("topics.xml", "APW19990306.0002", "news", "topics.xml:4: 'news' is not the ID"),
        ("topics.xml", "APW19990306.0002", "APW_ENG_20050203.0518", "--aquaint2"),
        ("topics.xml", ".0002", ".0003", "APW_ENG: holds no document APW19990306.0003"),
        (NEWS_FILE, "</P></TEXT></DOC>", "", "APW_ENG:5: document APW19990306.0002 has no </TEXT>"),
        (NEWS_FILE, "cold.\n", '<!ENTITY a "b">\n', "APW_ENG:3: the file declares an entity"),
    ],
)
def test_bad_files_are_refused(task, file, old, new, message):
    Path(file).write_text(Path(file).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read()

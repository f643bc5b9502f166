import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialogentail.errors import InputError
from dialogentail.scorers import rouge
from dialogentail.scorers.rouge.scorer import union_lcs

TOPIC = """<EVAL ID="{}">
<PEER-ROOT> . </PEER-ROOT><model-root>.</model-root>
<INPUT-FORMAT TYPE="SPL"/>
<PEERS><P ID="a">peer</P></PEERS>
<MODELS><M ID="A">model</M></MODELS>
</EVAL>
"""
CONFIG = f"<ROUGE-EVAL>\n{TOPIC.format(10)}{TOPIC.format(2)}</ROUGE-EVAL>"


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("config.xml").write_text(CONFIG)
    Path("peer").write_text("the cat sat")
    Path("model").write_text("the cat sat down")


def test_the_report_for_one_system(job, cli):
    assert cli("rouge", "-d", "-c", "97.5", "-r", "1", "config.xml", "a").out.splitlines() == [
        "-" * 45,
        "a ROUGE-L Average_R: 0.75000 (97.5%-conf.int. 0.75000 - 0.75000)",
        "a ROUGE-L Average_P: 1.00000 (97.5%-conf.int. 1.00000 - 1.00000)",
        "a ROUGE-L Average_F: 0.85714 (97.5%-conf.int. 0.85714 - 0.85714)",
        "." * 45,
        "a ROUGE-L Eval 2.a R:0.75000 P:1.00000 F:0.85714",
        "a ROUGE-L Eval 10.a R:0.75000 P:1.00000 F:0.85714",
    ]


@pytest.mark.parametrize(
    ("flags", "recalls"),
    [
        ("-ax -n2", {"ROUGE-1": "0.75000", "ROUGE-2": "0.66667"}),
        ("-a -x -2 0", {"ROUGE-S0": "0.66667"}),
        ("-a -x -2 -1 -U", {"ROUGE-S*": "0.50000", "ROUGE-SU*": "0.55556"}),
        ("-a -x -2 4 -u -U", {"ROUGE-SU4": "0.55556"}),
    ],
)
def test_flags_select_measures(job, cli, flags, recalls):
    lines = [line.split() for line in cli("rouge", *flags.split(), "config.xml").out.splitlines() if "_R" in line]
    assert {words[1]: words[3] for words in lines} == recalls


def test_a_system_without_a_summary_is_told_and_not_scored_zero(job, cli):
    Path("config.xml").write_text(CONFIG.replace('P ID="a"', 'P ID="b"', 1))
    outcome = cli("rouge", "-a", "config.xml")
    assert "System a has no summary for topic 10" in outcome.err
    assert "a ROUGE-L Average_R: 0.75000" in outcome.out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-a -w 1.2", "-w (ROUGE-W) is not supported"),
        ("-a -b 665", "-b (a limit in bytes)"),
        ("-a -3 HM", "-3 (Basic Elements)"),
        ("-a -z SPL", "-z ("),
        ("-a -t 1", "argument -t"),
        ("-a -p nan", "alpha (-p)"),
        ("-a -r 0", "resamples (-r)"),
        ("-a -c 101", "confidence (-c)"),
        ("-a -l -5", "word_limit (-l)"),
        ("-a -x", "no measure"),
        ("-a -m -e .", "no smart_common_words.txt"),
        ("-n 2", "no system is chosen"),
    ],
)
def test_bad_flags_are_refused_by_name(job, cli, flags, message):
    outcome = cli("rouge", *flags.split(), "config.xml")
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("SPL", "SEE", "config.xml:4: the input format 'SEE' is not supported"),
        ('ID="10"', 'ID="2"', "config.xml:8: a second <EVAL>"),
        ('<M ID="A">model</M>', "", "config.xml:6: <MODELS> has no <M>"),
        ("</PEERS>", "</PEERS><PEERS/>", "config.xml:5: <EVAL> has a second <PEERS>"),
        (">peer<", "><", "config.xml:5: <P> is empty"),
        (">peer<", ">gone<", "gone: cannot be read .* relative to the working directory"),
        ('P ID="a"', 'P ID="b"', "no system 'a'. Choose from b"),
        ('<P ID="a">peer</P>', "", "lists no summary"),
    ],
)
def test_bad_configs_are_refused(job, old, new, message):
    Path("config.xml").write_text(CONFIG.replace(old, new))
    with pytest.raises(InputError, match=message):
        rouge.evaluate("config.xml", system="a")


@pytest.mark.parametrize(("content", "message"), [("cat".encode("utf-16"), "UTF-16"), (b"a " * 50_001, "limit of")])
def test_unreadable_summaries_are_refused(job, content, message):
    Path("peer").write_bytes(content)
    with pytest.raises(InputError, match=f"peer: .*{message}"):
        rouge.evaluate("config.xml")


def test_a_name_that_the_locale_cannot_spell_is_refused(job):
    Path("config.xml").write_text(CONFIG.replace(">peer<", ">p&#233;er<"))
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}
    command = [sys.executable, "-m", "dialogentail", "rouge", "-a", "config.xml"]
    outcome = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert outcome.returncode == 2, outcome.stderr


def test_only_stemming_and_stop_words_need_the_extra(job, cli, monkeypatch):
    monkeypatch.setattr("dialogentail.scorers.rouge.tokens.find_spec", lambda name: None)
    assert cli("rouge", "-a", "config.xml").status == 0
    assert "pip install rouge-metric" in cli("rouge", "-a", "-s", "config.xml").err


def test_references_are_pooled_unless_the_best_is_asked_for():
    references = ["a b", "a c d e"]
    assert rouge.score("a b", references)["ROUGE-L"] == (0.5, 0.75, 0.6)
    assert rouge.score("a b", references, rouge.Settings(best_reference=True))["ROUGE-L"] == (1, 1, 1)
    with pytest.raises(InputError, match="no reference"):
        rouge.score("a b", [])


@given(st.text("abcd", max_size=70), st.text("abcd", max_size=70))
def test_the_lcs_is_that_of_the_plain_table(reference, summary):
    table = [[""] * (len(summary) + 1) for _ in range(len(reference) + 1)]
    for i, wanted in enumerate(reference):
        for j, offered in enumerate(summary):
            longer = max(table[i][j + 1], table[i + 1][j], key=len)
            table[i + 1][j + 1] = table[i][j] + wanted if wanted == offered else longer
    assert sorted(union_lcs([reference], [summary]).elements()) == sorted(table[-1][-1])


def test_the_scorers_load_no_heavy_library():
    code = "import sys; from dialogentail.scorers import mathqa, rouge, tac; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "pandas", "spacy"} & set(loaded)

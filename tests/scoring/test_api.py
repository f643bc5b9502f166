import pickle
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import dialogentail
from dialogentail import InputError
from dialogentail.testing import assert_coherent


@pytest.fixture
def nli(tiny_nli):
    return {"metrics": "entailment", "entailment_model": tiny_nli}


def test_one_reply_gives_named_numbers(nli):
    scores = dialogentail.score(["do you like cats?"], "yes i love cats", **nli)
    assert scores.entailment + scores["entailment_neutral"] + scores.entailment_contradiction == pytest.approx(1)
    assert scores.signatures["entailment"].startswith("entailment|model:")
    assert pickle.loads(pickle.dumps(scores)).signatures == scores.signatures
    with pytest.raises(AttributeError, match="only entailment"):
        _ = scores.bleu


def test_a_string_is_one_turn_and_messages_are_turns(nli):
    messages = [{"role": "system", "content": "be nice"}, {"role": "user", "content": "hello there"}]
    text, listed, chat, letters = (
        dialogentail.score(history, "hi", **nli).entailment
        for history in ("hello there", ["hello there"], messages, list("hello there"))
    )
    assert text == listed == chat != letters


def test_a_model_loads_once_until_its_folder_changes(tiny_nli, tmp_path, monkeypatch):
    from dialogentail.models.transformer.nli import TransformerNli

    folder = shutil.copytree(tiny_nli, tmp_path / "model")
    loads, load = [], TransformerNli.__init__
    monkeypatch.setattr(TransformerNli, "__init__", lambda *args, **kwargs: loads.append(1) or load(*args, **kwargs))
    options = {"metrics": ["entailment"], "entailment_model": folder}
    before = dialogentail.score("hi", "hello", **options)
    dialogentail.score_batch([("hi", "good day")], **options)
    assert len(loads) == 1

    config = folder / "config.json"
    config.write_text(
        config.read_text().replace("neutral", "@").replace("entailment", "neutral").replace("@", "entailment")
    )
    after = dialogentail.score("hi", "hello", **options)
    assert after.entailment == pytest.approx(before.entailment_neutral)
    assert after.signatures != before.signatures


def test_a_batch_equals_single_calls(nli):
    responses = ["hi", "", "ok"]
    table = dialogentail.score_batch([("hello there", response) for response in responses], **nli)
    single = [dialogentail.score("hello there", response, **nli).entailment for response in responses]
    assert single[1] is None
    assert table["entailment"].isna().tolist() == [False, True, False]
    assert table["entailment"].dropna().tolist() == pytest.approx(single[::2], abs=1e-4)
    assert table["id"].tolist() == [0, 1, 2]


def test_a_dataframe_keeps_its_index_fields_and_gains_signatures():
    frame = pd.DataFrame({"Context": ["a", "b"], "Reply": ["x y", None], "account": [4, 5]}, index=["p", "q"])
    table = dialogentail.score_batch(frame, metrics="length")
    assert table.loc["p", ["length", "account"]].tolist() == [2, 4]
    assert pd.isna(table.loc["q", "length"])
    assert list(table.attrs["signatures"]) == ["length"]


def test_a_batch_from_a_file_and_from_nothing(replies):
    assert dialogentail.score_batch(replies(["a b"]), metrics="length")["length"].tolist() == [2]
    empty = dialogentail.score_batch([], metrics="length")
    assert empty.empty
    assert "length" in empty


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="no option named 'devise'"):
        dialogentail.score("a", "b", metrics="length", devise="cpu")
    with pytest.raises(InputError, match="last_turns must be a whole number"):
        dialogentail.score("a", "b", metrics="length", last_turns=-1)
    with pytest.raises(InputError, match="row 1: is a str"):
        dialogentail.score_batch([("a", "b"), "hi"], metrics="length")
    with pytest.raises(InputError, match="the response is not text"):
        dialogentail.score("a", ["b", "c"], metrics="length")


def test_assert_coherent_says_what_failed():
    assert_coherent(["hi"], "one two", metric="length", threshold=2)
    with pytest.raises(AssertionError, match=r"(?s)length 1.000 is under 2.*last turn: 'bye'.*'one'"):
        assert_coherent(["hi", "bye"], "one", metric="length", threshold=2)
    with pytest.raises(AssertionError, match="could not score"):
        assert_coherent("hi", "", metric="length", threshold=0)
    with pytest.raises(AssertionError, match=r"lambda 0\.250 is under 0\.5"):
        assert_coherent("hi", "one", metric=lambda history, reply: 0.25)


@pytest.mark.hub
def test_assert_coherent_with_its_defaults():
    history = ["I adopted a dog last weekend.", "How lovely! What breed is it?"]
    assert_coherent(history, "He is a beagle, about two years old.")
    with pytest.raises(AssertionError, match="coherence"):
        assert_coherent(history, "The train to Lyon the of leaves purple.")


def test_every_public_name_resolves():
    assert all(hasattr(dialogentail, name) for name in dialogentail.__all__)
    assert not hasattr(dialogentail, "nothing")


LIGHT_START = """
import contextlib, io, sys
import dialogentail
from dialogentail.cli import main

for command in ("score", "compare", "report", "serve", "cache"):
    with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
        main([command, "--help"])
print(sorted({"torch", "pandas", "numpy"} & sys.modules.keys()))
with contextlib.redirect_stdout(io.StringIO()):
    status = main(["score", *sys.argv[1:]])
print(status, sorted({"torch", "pandas"} & sys.modules.keys()))
"""


def test_import_help_and_a_cached_run_load_neither_torch_nor_pandas(cli, replies, tiny_nli):
    words = [replies(["hi"]), "--metrics", "entailment", "--bert_dir", tiny_nli]
    cli("score", *words)
    printed = subprocess.run([sys.executable, "-c", LIGHT_START, *words], capture_output=True, text=True, check=True)
    assert printed.stdout.splitlines() == ["[]", "0 []"]


def test_several_paths_a_folder_and_a_glob_are_one_log(cli, jsonl, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    paths = [jsonl([{"history": ["hi"], "response": "a " * day}], f"logs/day{day}.jsonl") for day in (1, 2)]
    for given in (paths, [paths], [folder], [f"{folder}/*.jsonl"]):
        table = dialogentail.score_batch(*given, metrics="length")
        assert table[["length", "file"]].to_numpy().tolist() == [[1, str(paths[0])], [2, str(paths[1])]]
    assert len(cli("score", *paths, "--metrics", "length", "--output", "-").out.splitlines()) == 2
    with pytest.raises(InputError, match="only files can be read together"):
        dialogentail.score_batch(paths[0], [("a", "b")], metrics="length")


def test_no_output_replaces_or_joins_the_logs_of_a_folder(cli, jsonl, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    log = jsonl([{"history": ["hi"], "response": "a"}], "logs/day.jsonl")
    before = log.read_text()
    assert "would replace an input" in cli("score", f"{folder}/*", "--metrics", "length", "--output", log).err
    assert "would replace an input" in cli("score", folder, "--metrics", "length", "--report", log).err
    assert "is in a folder of logs" in cli("score", folder, "--metrics", "length", "--output", folder / "a.csv").err
    assert ([*folder.iterdir()], log.read_text()) == ([log], before)


def test_a_function_gets_the_sources_and_system_prompt_that_it_names():
    seen = []

    def cites(history, response, *, sources, system_prompt):
        seen.append(([(source.kind, source.text) for source in sources], system_prompt))
        return 1

    def prompted(history, response, system_prompt=None, **others):
        return len(system_prompt or "") + len(others)

    facts = {"sources": ["We open at nine."], "system_prompt": "Be brief."}
    assert dialogentail.score("When?", "At nine.", metrics=[cites, prompted], **facts) == {"cites": 1, "prompted": 9}
    assert_coherent("When?", "At nine.", metric=cites, **facts)
    dialogentail.score_batch([{"history": ["When?"], "response": "At nine.", **facts}], metrics=cites)
    dialogentail.reward(cites)(["When?"], ["At nine."], **{name: [value] for name, value in facts.items()})
    dialogentail.reward(cites, **facts)(["When?"], ["At nine."])
    assert seen == [([("document", "We open at nine.")], "Be brief.")] * 5

    completion = [{"role": "tool", "content": "declined"}, {"role": "assistant", "content": "Done."}]
    dialogentail.reward(cites)(["Refund it."], [completion])
    dialogentail.score("When?", "At nine.", metrics=cites)
    assert seen[5:] == [([("result", "declined")], None), ([], None)]


@pytest.mark.hub
def test_sources_bring_grounding_with_them():
    question, sources = "How much is the blue kettle?", ["The blue kettle costs $24.99 and is in stock."]
    assert "grounding" not in dialogentail.score(question, "It costs $24.99.")
    assert_coherent(question, "The blue kettle costs $24.99.", sources=sources)
    assert dialogentail.score(question, "The blue kettle costs $71.50.", sources=sources).grounding < 0.5
    with pytest.raises(AssertionError, match=r"(?s)grounding .* is under 0\.5.*'wrong_value'"):
        assert_coherent(question, "The blue kettle costs $71.50.", sources=sources)

import pytest

from dialogentail.errors import InputError
from dialogentail.scorers.ucca import evaluate

GUESS = "[H ~A [A=m Mia] [S sang]] [L and] [H *A=m [D danced]] ."
REF = "[H [A=m Mia] [P sang]] [L and] [H *A=m [P danced]] ."

TAGGED = "[H [F It] [D began] [F to] [P rain]] [H [A Mia Lund] [F took] [P [F a] [C walk]]] [H [S tired]]"
TAGS = ["PRON", "VERB", "PART", "VERB", "PROPN", "PROPN", "VERB", "DET", "NOUN", "ADJ"]


def triple(scores, construction="primary", eval_type="labeled"):
    counts = scores.evaluators[eval_type].results[construction]
    return counts.num_matches, counts.num_guessed, counts.num_ref


@pytest.mark.parametrize(("eval_type", "matches"), [("labeled", 4), ("weak_labeled", 5), ("unlabeled", 5)])
def test_evaluation_types(parse, eval_type, matches):
    """The second scene and its only word share a key, which H matches."""
    scores = evaluate(parse(GUESS), parse(REF), eval_type=eval_type)
    assert list(scores.evaluators) == [eval_type]
    assert triple(scores, eval_type=eval_type) == (matches, 5, 5)


def test_fields_of_a_result(parse):
    scores = evaluate(parse("[H [A [E old] [C Mia]] [P sang]]"), parse("[H [A old Mia] [D sang]]"))
    counts = scores.evaluators["labeled"].results["primary"]
    assert (counts.p, counts.r, counts.f1) == pytest.approx((2 / 5, 2 / 3, 1 / 2))
    assert (counts.num_only_guessed, counts.num_only_ref) == (3, 1)
    assert counts.errors == {("H", "H"): 1, ("A", "A"): 1, ("P", "D"): 1} | {
        (label, "<UNMATCHED>"): 1 for label in "EC"
    }


def test_an_empty_side_has_precision_or_recall_one(parse):
    scores = evaluate(parse(GUESS), parse(REF))
    implicit = scores.evaluators["labeled"].results["implicit"]
    assert (implicit.p, implicit.r, implicit.f1) == (0, 1, 0)
    assert triple(scores, "remote") == (1, 1, 1)
    assert scores.average_f1() == pytest.approx(2 * 5 / (7 + 6))


def test_normalization_can_be_turned_off(parse):
    guess, ref = parse("[A Mia] [P sang]"), parse("[H [A Mia] [P sang]]")
    assert triple(evaluate(guess, ref)) == (3, 3, 3)
    assert triple(evaluate(guess, ref, normalize=False)) == (2, 2, 3)


def test_categories_follow_the_reference_or_ref_yield_tags(parse):
    guess, ref = parse("[H [G Mia] [P sang]]"), parse("[H [A Mia] [P sang]]")
    scores = evaluate(guess, ref, constructions="categories")
    assert list(scores.evaluators["labeled"].results) == ["primary", "remote", "implicit", "A", "H", "P"]
    assert triple(scores, "A") == (0, 1, 1)
    assert triple(evaluate(guess, ref, constructions="categories", ref_yield_tags=guess), "G") == (0, 1, 1)


@pytest.mark.parametrize(
    ("construction", "size"),
    {"mwe": 1, "main_rel": 3, "expletives": 1, "aspectual_verbs": 1, "light_verbs": 1, "pred_nouns": 1}.items(),
)
def test_constructions(parse, construction, size):
    scores = evaluate(parse(TAGGED), parse(TAGGED), constructions=[construction], normalize=False, pos_tags=TAGS)
    assert triple(scores, construction) == (size, size, size)


def test_tags_from_a_spacy_pipeline(parse, tmp_path):
    import spacy

    pipeline = spacy.blank("en")
    pipeline.to_disk(tmp_path / "blank")
    pipeline.add_pipe("attribute_ruler").add([[{"ORTH": "tired"}]], {"POS": "ADJ"})
    pipeline.to_disk(tmp_path / "tagger")

    def score(model):
        return evaluate(parse(TAGGED), parse(TAGGED), constructions="pred_adjs", spacy_model=tmp_path / model)

    assert triple(score("tagger"), "pred_adjs") == (1, 1, 1)
    with pytest.raises(InputError, match="gives no part-of-speech tags"):
        score("blank")
    with pytest.raises(InputError, match=r"cannot be loaded.*spacy download"):
        score("absent")


def test_converter_is_applied_to_both(parse):
    assert triple(evaluate(GUESS, REF, parse)) == (4, 5, 5)


def test_passages_are_paired_by_id_and_summed(parse):
    one, two = parse(REF, "one"), parse("[H [A Tom] [P left]]", "two")
    assert triple(evaluate([two, one], [one, two])) == (8, 8, 8)


def test_only_verbose_prints(parse, capsys):
    evaluate(parse(GUESS), parse(REF), units=True, errors=True)
    assert capsys.readouterr().out == ""
    evaluate(parse(GUESS), parse(REF), verbose=True, units=True, fscore=False)
    assert capsys.readouterr().out.endswith("Only in the guess:\n  [S sang]\nOnly in the reference:\n  [P sang]\n\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"constructions": ["verbs"]}, "no construction 'verbs'"),
        ({"eval_type": "labelled"}, "no evaluation type 'labelled'"),
        ({"eval_type": "unlabeled", "errors": True}, "labeled evaluation only"),
        ({"ref_yield_tags": "other.xml"}, "no effect without categories"),
        ({"converter": id}, "int is neither a path nor passages"),
        ({"constructions": "light_verbs", "pos_tags": TAGS[1:]}, "needs a list of 10 tags"),
        ({"constructions": "light_verbs", "pos_tags": ["VBD"] * 10}, "has the tag 'VBD'"),
        ({"constructions": "light_verbs", "pos_tags": {"2": TAGS}}, "no lists of tags for passage 1"),
        ({"constructions": "light_verbs", "pos_tags": {"a/1": TAGS, "b/1": TAGS}}, "2 lists of tags for passage 1"),
    ],
)
def test_bad_arguments(parse, arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate(parse(TAGGED), parse(TAGGED), **arguments)

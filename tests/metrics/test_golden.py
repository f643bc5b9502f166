"""The real default models against scores recorded with plain transformers, one text at a time."""

import pytest
from scipy.stats import spearmanr

import dialogentail
from dialogentail.datasets.rated import load_rated

pytestmark = pytest.mark.hub

NLI_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
HISTORY = ["Hi! Do you have any pets?", "Yes, two dogs. I walk them every morning."]
REPLIES = ["So you have dogs at home.", "You have no animals at all.", "The train to Paris leaves at noon."]
CASES = [(HISTORY, reply, "Dogs are lovely to walk.") for reply in REPLIES]


@pytest.mark.parametrize(("fast", "tolerance"), [(False, 1e-4), (True, 0.05)])
def test_entailment(score, fast, tolerance):
    rows = score("entailment", *CASES, entailment_model=NLI_MODEL, fast=fast)
    assert [row["entailment_label"] for row in rows] == ["neutral", "contradiction", "contradiction"]
    assert [row["entailment"] for row in rows] == pytest.approx([0.09523, 0.00036, 0.00038], abs=tolerance)
    assert [row["entailment_neutral"] for row in rows] == pytest.approx([0.84705, 0.00112, 0.06065], abs=tolerance)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("semantic_similarity", [0.42252, 0.41562, 0.06931]),
        ("average", [0.42029, 0.25286, 0.07617]),
        ("greedy", [0.40505, 0.25325, 0.13660]),
        ("extrema", [0.40124, 0.23286, 0.03660]),
    ],
)
def test_the_default_embedding(score, name, expected):
    assert [row[name] for row in score(name, *CASES)] == pytest.approx(expected, abs=1e-4)


def test_similarity_with_the_last_turn_agrees_with_people_on_grade_convai2(score, public_data):
    examples = load_rated("grade-convai2").examples
    rows = score("semantic_similarity", *((example.turns[-1:], example.response) for example in examples))
    agreement = spearmanr([row["semantic_similarity"] for row in rows], [example.rating for example in examples])
    assert agreement.statistic == pytest.approx(0.49, abs=0.02)


PETS = [*HISTORY, "Nice. Tell me more about them."]
JUDGED = [
    (PETS, "Both dogs are beagles, and they love the park."),
    (PETS, "I have never had any pets."),
    (PETS, "The train to Paris leaves at noon."),
    (PETS, "They bark. They bark. They bark. They bark. They bark."),
]


@pytest.mark.parametrize(
    ("name", "expected", "reasons"),
    [
        ("coherence_open", [0.75467, 0.75589, 0.38719, 0.1716], [None, None, "off_topic", "loop"]),
        ("consistency", [0.99929, 0.02282, 0.9955, 0.99984], [None, "contradiction", None, None]),
    ],
)
def test_a_judge_keeps_its_numbers_until_its_revision_is_raised(score, name, expected, reasons):
    rows = score(name, *JUDGED)
    assert [row[name] for row in rows] == pytest.approx(expected, abs=1e-4)
    assert [row[f"{name}_reason"] for row in rows] == reasons


@pytest.mark.parametrize(
    ("reply", "expected", "reason"),
    [
        ("Returns are accepted within 30 days.", 0.98058, None),
        ("Returns are accepted within 90 days.", 0.10817, "wrong_value"),
        ("Sale items are refundable.", 0.20592, "contradiction"),
        ("Anything else?", 1, None),
    ],
)
def test_grounding_keeps_its_numbers_until_its_revision_is_raised(reply, expected, reason):
    policy = "Returns are accepted within 30 days. Sale items are not refundable."
    scores = dialogentail.score("Can I return it?", reply, sources=policy, metrics="grounding", device="cpu")
    assert (scores.grounding, scores.grounding_reason) == (pytest.approx(expected, abs=1e-4), reason)

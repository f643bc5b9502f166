import pytest
from hypothesis import given
from hypothesis import strategies as st

from dialogentail.scorers.ucca import evaluate
from dialogentail.scorers.ucca.normalization import normalized
from tests.scorers.ucca.brackets import to_brackets

REWRITES = {
    "bare scene": ("[L so] [A Mia] [P sang]", "[L so] [H [A Mia] [P sang]]"),
    "center in center": ("[H [A [F the] [C [E old] [C goat]]] [P ate]]", "[H [A [F the] [E old] [C goat]] [P ate]]"),
    "lone center": ("[H [A [C Mia]] [P sang]]", "[H [A Mia] [P sang]]"),
    "lone function": ("[H [D [F has]] [P sung]]", "[H [D has] [P sung]]"),
    "lone participant": ("[H [D [A home]] [P went]]", "[H [D home] [P went]]"),
    "lone participant with two labels": ("[H [D [A|G home]] [P went]]", "[H [D [A|G home]] [P went]]"),
    "complex function": ("[H [F [C has] [E been]] [P sung]]", "[H [F has] [E been] [P sung]]"),
    "implicit outside a scene": ("[H ~A [P bake] [A ~A [E warm] [C rye]]]", "[H ~A [P bake] [A [E warm] [C rye]]]"),
    "nested scenes": ("[H [H [P go]] [L and] [H [P see]]]", "[H [P go]] [L and] [H [P see]]"),
    "remote cycle": ("[H=h [P likes] [A *A=h [P paint]]]", "[H [P likes] [A [P paint]]]"),
    "punctuation": ("[H [A Mia ,] [P sang !]]", "[H [A Mia] , [P sang] !]"),
    "only punctuation": ("[H ! ?]", "! ?"),
    "coordination": (
        "[H [A Mia] [F has] [P+ [C sung] [N and] [C danced]]]",
        "[H [A Mia] [F has] [P sung]] [L and] [H *A(Mia) [P danced]]",
    ),
    "coordination in a participant": (
        "[H [P try] [A [R to] [S+ [D just] [C sit] [N or] [C lie]]]]",
        "[H [P try] [A [R to] [H [D just] [S sit]] [L or] [H [S lie]]]]",
    ),
    "remote edge to a coordination": (
        "[H [P+=p [C go] [C see]]] [H *P=p [A Tom]]",
        "[H [P go]] [H [P see]] [H *P(go) [A Tom]]",
    ),
    "coordination without centers": ("[H [A Mia] [P+ sang]]", "[H [A Mia] [P sang]]"),
}


@pytest.mark.parametrize(("before", "after"), REWRITES.values(), ids=REWRITES)
def test_rewrite(parse, before, after):
    passage, _ = normalized(parse(before), parse("[H nothing in common]"))
    assert to_brackets(passage.root) == after


def test_only_functions_of_both_sides_move_to_the_root(parse):
    guess, ref = normalized(parse("[H [F it] [P [F has] [C sung]]]"), parse("[H [A it] [F has] [P sung]]"))
    assert to_brackets(guess.root) == "[H [F it] [P [C sung]]] [F has]"
    assert to_brackets(ref.root) == "[H [A it] [P sung]] [F has]"


labels = st.sampled_from(["A", "C", "F", "H", "P", "P+", "L", "N", "R", "A|P", "C|F"])
leaves = st.sampled_from(["word", "word", ",", "~A", "*A=x", "*C=x", "*F=x", "*H=x"])
trees = st.recursive(
    leaves,
    lambda children: st.builds(
        lambda label, name, inside: f"[{label}{name} {' '.join(inside)}]",
        labels,
        st.sampled_from(["", "=x"]),
        st.lists(children, min_size=1, max_size=4),
    ),
    max_leaves=15,
)


@given(st.lists(trees, min_size=1, max_size=3))
def test_any_parse_equals_itself_and_is_left_unchanged(parse, parts):
    passage = parse(" ".join(["[H=x word]", *parts]))
    edges = list(passage.edges())
    scores = evaluate(passage, passage, constructions=["categories", "mwe", "main_rel", "expletives"])
    assert {counts.f1 for evaluator in scores.evaluators.values() for counts in evaluator.results.values()} == {1.0}
    assert list(passage.edges()) == edges

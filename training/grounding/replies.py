"""Replies whose grounding is known: the rated fit sets, and true replies beside their own sources or the wrong ones."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from random import Random

from dialogentail.datasets.download import fetch
from dialogentail.datasets.manifest import files_under
from dialogentail.datasets.overlap import RatedTurns
from dialogentail.datasets.rated import ALL_REPORT_SETS, GROUNDING_FIT_SETS, load_rated
from dialogentail.dialogue import Example, Source, Turn
from dialogentail.io.json_files import read_json, read_json_lines
from dialogentail.logs.reading import read_examples
from dialogentail.models.checker.claims import claims_of

HELD_OUT_DOMAINS = ("Events", "RentalCars", "Services")


def labelled_replies(random: Random) -> dict[str, list[Example]]:
    """Each kind's, shuffled. None shares a turn or a source with a report set."""
    answers = list(mtrag_answers())
    tools = [*random.sample(sgd_replies(held_out=False), 600), *glaive_replies()]
    kinds = {name: load_rated(name).examples for name in GROUNDING_FIT_SETS}
    kinds |= {"mtrag": list(_with_stray_sentences(answers, random)), "tools": list(_with_other_results(tools, random))}
    report_turns = RatedTurns(ALL_REPORT_SETS)
    report_sources = {source.text for example in load_rated("ragtruth").examples for source in example.sources}
    return {
        kind: [
            example
            for example in random.sample(examples, len(examples))
            if not report_turns.shares_turn([example.response, *example.turns])
            and report_sources.isdisjoint(source.text for source in example.sources)
            and example.sources
        ]
        for kind, examples in kinds.items()
    }


def mtrag_answers() -> Iterator[Example]:
    """Answers from documents, which people repaired until they were faithful. FiQA's are non-commercial."""
    for path in files_under("corpora/mtrag/"):
        for _, task in read_json_lines(fetch(path)):
            if task["Collection"] != "fiqa" and task["contexts"]:
                turns = (
                    Turn(turn["text"], "user" if turn["speaker"] == "user" else "assistant") for turn in task["input"]
                )
                sources = (Source("document", each["text"], after=len(task["input"])) for each in task["contexts"])
                yield Example(tuple(turns), task["targets"][0]["text"], sources=tuple(sources))


def sgd_replies(*, held_out: bool) -> list[Example]:
    """The replies with sources of the Schema-Guided Dialogues, in the held-out domains or in the others."""
    replies = []
    for path in map(fetch, files_under("corpora/sgd/")):
        chosen = {
            dialogue["dialogue_id"]
            for dialogue in read_json(path)
            if any(service.startswith(HELD_OUT_DOMAINS) for service in dialogue["services"]) == held_out
        }
        replies += [each for each in read_examples(path) if each.sources and each.conversation_id in chosen]
    return replies


def glaive_replies() -> list[Example]:
    (path,) = files_under("corpora/glaive/glaive_toolcall_en")
    return [example for example in read_examples(fetch(path)) if example.sources]


def _with_stray_sentences(answers: Iterable[Example], random: Random) -> Iterator[Example]:
    """Each answer as it is, and with a sentence from an earlier one: on the topic, but from other documents."""
    for answer in answers:
        yield _rated(answer, [])
        earlier = [turn.content for turn in answer.history[:-3] if turn.role == "assistant"]
        if strays := [claim.quote for text in earlier for claim in claims_of(text) if claim.states]:
            reply = f"{answer.response}\n{random.choice(strays)}"
            yield _rated(
                replace(answer, response=reply, history=answer.history[-1:]), [(len(answer.response), len(reply))]
            )


def _with_other_results(replies: Sequence[Example], random: Random) -> Iterator[Example]:
    """Each reply as it is and, if it quotes a result that has just come, beside another result of the same tool."""
    results = defaultdict(list)
    for reply in replies:
        results[reply.sources[-1].name].append(reply.sources[-1].text)
    for reply in replies:
        yield _rated(reply, [])
        last = reply.sources[-1]
        other = replace(last, text=random.choice(results[last.name]))
        said = " ".join([*reply.turns, other.text])
        spans = [
            (start := reply.response.index(claim.quote), start + len(claim.quote))
            for claim in claims_of(reply.response)
            if any(word in last.text and word not in said for word in _telling_words(claim.quote))
        ]
        if spans and last.after == len(reply.history):
            yield _rated(replace(reply, sources=(other,)), spans)


def _telling_words(sentence: str) -> list[str]:
    words = (word.strip("$.,!?\"'") for word in sentence.split()[1:])
    return [word for word in words if len(word) > 2 and not word.islower()]


def _rated(example: Example, spans: list[tuple[int, int]]) -> Example:
    return replace(example, ratings=(float(not spans),), extra={"faulty_spans": spans})

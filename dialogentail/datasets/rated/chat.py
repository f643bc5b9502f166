"""Open-domain chat of about 2019, rated reply by reply: short turns, often lower-cased and tokenized."""

import csv
import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from dialogentail.datasets.manifest import remote_files
from dialogentail.datasets.rated.source import RatedSource, Scale, bot_turns
from dialogentail.dialogue import Example, Turn
from dialogentail.io.files import open_text, read_lines
from dialogentail.io.json_files import read_json

_TERMS = "not checked"


def _lines_as_turns(text: str, separator: str = "\n") -> tuple[Turn, ...]:
    return tuple(Turn(line.strip()) for line in text.split(separator) if line.strip())


# USR: contexts, each with the ground truth and several rated responses.

_GROUND_TRUTH = "Original Ground Truth"
_PERSONA = "your persona:"


def read_usr(path: Path, aspect: str) -> Iterator[Example]:
    """The ground truth is the reference and not a row, as in the published figures."""
    for item in read_json(path):
        facts = item["fact"].split("\n")
        persona = tuple(fact.removeprefix(_PERSONA).strip() for fact in facts if fact.startswith(_PERSONA))
        references = tuple(reply["response"].strip() for reply in item["responses"] if reply["model"] == _GROUND_TRUTH)
        for reply in item["responses"]:
            if reply["model"] != _GROUND_TRUTH:
                yield Example(
                    _lines_as_turns(item["context"]),
                    reply["response"].strip(),
                    system=reply["model"],
                    references=references,
                    persona=persona,
                    ratings=tuple(map(float, reply[aspect])),
                )


def _usr(files: tuple[str, ...]) -> RatedSource:
    aspects: dict[str, Scale] = {
        "Overall": (1, 5),
        **dict.fromkeys(("Natural", "Maintains Context", "Engaging"), (1, 3)),
        **dict.fromkeys(("Understandable", "Uses Knowledge"), (0, 1)),
    }
    return RatedSource("report", "graded", "Mehri and Eskenazi 2020", _TERMS, aspects, files, read_usr)


USR_PERSONACHAT = _usr(
    remote_files(
        "rated/usr",
        "https://raw.githubusercontent.com/ceodellafraina/Dialogue-LLM-Evaluation/3e943e085eed888e5a6edb68f5d7170b257739fa/datasets",
        {"pc_usr_data.json": (230_177, "9695056e48d2370d93ec0f4d55e2f4dbf4fe8f5645dd41a0c2be871cf21ada71")},
    )
)
USR_TOPICALCHAT = _usr(
    remote_files(
        "rated/usr",
        "https://raw.githubusercontent.com/raffaele-aurucci/AutomaticDialogueEvaluation/36280bcbc8d35eede45616993ef422efcd848f31/_datasets",
        {"tc_usr_data.json": (318_220, "e3263bf756e99a44d839815054aab83f6dc765bad6a6b2a55f154b2d07759366")},
    )
)


# FED: the rated turns of each conversation, then the whole conversation.

_FED_FILES = remote_files(
    "rated/fed",
    "https://raw.githubusercontent.com/DSincerity/FED_Replication/f0a9a675ffcd134e9cb606c46afc8e0c7ad31ba4",
    {"fed_data.json": (832_081, "69a608314d982e202c46a095ea99f4174332745b513034f6244f7551556e7e46")},
)


def read_fed(path: Path, aspect: str = "Overall") -> Iterator[Example]:
    """The rated turns. Those of one conversation share its id, so that they are resampled together."""
    conversation = 0
    for item in read_json(path):
        if "response" not in item:
            conversation += 1
            continue
        yield Example(
            tuple(map(_fed_turn, item["context"].split("\n"))),
            _fed_turn(item["response"]).content,
            system=item["system"],
            conversation_id=f"fed-{conversation}",
            ratings=_fed_ratings(item["annotations"][aspect]),
        )


def read_fed_dialogues(path: Path, aspect: str) -> Iterator[Example]:
    for number, item in enumerate(item for item in read_json(path) if "response" not in item):
        ratings = _fed_ratings(item["annotations"][aspect])
        for _, history, reply in bot_turns([_fed_turn(line) for line in item["context"].split("\n")]):
            yield Example(history, reply, system=item["system"], conversation_id=f"fed-{number}", ratings=ratings)


def _fed_turn(line: str) -> Turn:
    speaker, _, content = line.partition(":")
    return Turn(content.strip(), {"User": "user", "System": "assistant"}[speaker])


def _fed_ratings(answers: list[int | str]) -> tuple[float, ...]:
    # Raters could answer in words, such as "N/A (no errors)": that is no rating, not 0.
    return tuple(float(answer) for answer in answers if not isinstance(answer, str))


FED_TURN = RatedSource(
    "report",
    "graded",
    "Mehri and Eskenazi 2020",
    _TERMS,
    {
        "Overall": (0, 4),
        **dict.fromkeys(("Interesting", "Engaging", "Specific", "Relevant", "Correct"), (0, 2)),
        **dict.fromkeys(("Semantically appropriate", "Fluent"), (0, 2)),
        "Understandable": (0, 1),
    },
    _FED_FILES,
    read_fed,
)
FED_DIALOGUE = RatedSource(
    "report",
    "conversations",
    "Mehri and Eskenazi 2020",
    _TERMS,
    {
        "Overall": (0, 4),
        **dict.fromkeys(("Coherent", "Error recovery", "Diverse", "Depth", "Likeable"), (0, 2)),
        **dict.fromkeys(("Understanding", "Flexible", "Informative", "Inquisitive"), (0, 2)),
        "Consistent": (0, 1),
    },
    _FED_FILES,
    read_fed_dialogues,
)


# GRADE: one list of judgments for three corpora, with the references in files of their own.

_GRADE_JUDGMENTS = remote_files(
    "rated/grade",
    "https://raw.githubusercontent.com/li3cmz/GRADE/c6cec028e1b4495a388f1c181b10221e4d0c5955/evaluation/human_score",
    {"human_judgement.json": (459_061, "442ff57e0b980ebf820528e952b3e0722eed31fc97debeb88b61ea72efedc83b")},
)
_GRADE_REFERENCES = remote_files(
    "rated/grade/eval_data",
    "https://raw.githubusercontent.com/li3cmz/GRADE/c6cec028e1b4495a388f1c181b10221e4d0c5955/evaluation/eval_data",
    {
        "convai2/bert_ranker/human_ref.txt": (
            8_057,
            "52cb4f8a53f5ff26c652fd60a50ff284041b6004e77653816880c4232f5e9055",
        ),
        "convai2/dialogGPT/human_ref.txt": (8_021, "b5cbb7fedf7f164737ecfb64ef87a8efec9a7768bcd4f8303e7645950b1fb7a1"),
        "convai2/transformer_generator/human_ref.txt": (
            7_979,
            "f1c2270cb2239dd27b207069b43f3b6e95a9ba362dc12b4c4e780f44ed8a5780",
        ),
        "convai2/transformer_ranker/human_ref.txt": (
            7_979,
            "f1c2270cb2239dd27b207069b43f3b6e95a9ba362dc12b4c4e780f44ed8a5780",
        ),
        "dailydialog/transformer_generator/human_ref.txt": (
            8_587,
            "ec8a2a93422b021bfd3dd95c5440b256d78e3fb5a3a5b812d8a615d1d65ae8ec",
        ),
        "dailydialog/transformer_ranker/human_ref.txt": (
            8_587,
            "ec8a2a93422b021bfd3dd95c5440b256d78e3fb5a3a5b812d8a615d1d65ae8ec",
        ),
        "empatheticdialogues/transformer_generator/human_ref.txt": (
            13_683,
            "b2c7347523ad2c2cc1abbb07f6008e1ae436c18ee81be0ac07ee5d859df24b00",
        ),
        "empatheticdialogues/transformer_ranker/human_ref.txt": (
            13_683,
            "b2c7347523ad2c2cc1abbb07f6008e1ae436c18ee81be0ac07ee5d859df24b00",
        ),
    },
)


def read_grade(judgments: Path, *reference_files: Path, corpus: str) -> Iterator[Example]:
    """One corpus's rows. A system's references are in a folder of its name, a line for each of its rows."""
    references = {file.parent.name: iter([line for _, line in read_lines(file)]) for file in reference_files}
    for item in read_json(judgments):
        if item["Dataset"].removesuffix("_EVAL") == corpus:
            yield Example(
                tuple(Turn(turn.strip()) for turn in item["Context"].split("|||")),
                item["Response"].strip(),
                system=item["DialogModel"],
                references=(next(references[item["DialogModel"]]).strip(),),
                ratings=tuple(map(float, json.loads(item["HumanScores"]))),
            )


def _grade(corpus: str) -> RatedSource:
    files = (*_GRADE_JUDGMENTS, *(path for path in _GRADE_REFERENCES if f"/{corpus}/" in path))
    read = partial(read_grade, corpus=corpus)
    return RatedSource(
        "report", "graded", "Huang et al. 2020", _TERMS, {"coherence": (1, 5)}, files, read, together=True
    )


GRADE_CONVAI2, GRADE_DAILYDIALOG, GRADE_EMPATHETIC = map(_grade, ("convai2", "dailydialog", "empatheticdialogues"))


# The ratings of Zhao et al. and of Gupta et al., in the layout in which DSTC10 republished them.

_ZHAO_DAILYDIALOG, _ZHAO_PERSONACHAT, _GUPTA = remote_files(
    "rated/dstc10",
    "https://raw.githubusercontent.com/Jeiyoon/dstc10/ca5ec03881c6ee35bba7d4511064417d723eea14/dev_dataset",
    {
        "dailydialog-zhao_eval.json": (916_594, "fe9479aaf91c45887cc84085c281aab4591ac01766bde5aae6ee79bcbd9d99bb"),
        "persona-zhao_eval.json": (606_941, "f4ff1886b08979bd2a0d24ba0a46fdf1cb2d0cf46d242bd9e6e3ba6ae039c86e"),
        "dailydialog-gupta_eval.json": (388_610, "d2e92474e39849572df78a6735e62af1367160b905279f2afd5737c0a41288aa"),
    },
)
(GUPTA_CSV,) = remote_files(
    "rated/gupta",
    "https://raw.githubusercontent.com/prakharguptaz/multirefeval/2a4b5440e21dba518dffd6d535dfb1450ab9c4a7/multiref-dataset",
    {
        "mturk_rating_processed_output.csv": (
            277_577,
            "55a7c5c01b22ebfed631b28eb0e658eaa9a300a05ef95c09a26853ba6eb45c37",
        )
    },
)


def read_dstc10(path: Path, aspect: str) -> Iterator[Example]:
    for item in read_json(path):
        yield Example(
            _lines_as_turns(item["context"]),
            item["response"].strip(),
            system=item["model"],
            references=tuple(reference.strip() for reference in item["reference"]),
            ratings=tuple(map(float, item["annotations"][aspect])),
        )


def read_gupta_csv(path: Path) -> Iterator[Example]:
    """The authors' own file of the same rows, which is read if a user brings it."""
    with open_text(path) as stream:
        for row in csv.DictReader(stream):
            yield Example(
                tuple(Turn(turn.strip()) for turn in row["context"].split("||||")),
                row["response"].strip(),
                system=row["model"],
                references=tuple(reference.strip() for reference in row["all_references"].split("\t")),
                ratings=(float(row["human_average_rating"]),),
            )


def _dstc10(credit: str, file: str, *aspects: str) -> RatedSource:
    read = partial(read_dstc10, aspect=aspects[0])
    return RatedSource("fit", "graded", credit, _TERMS, dict.fromkeys(aspects, (1, 5)), (file,), read)


_ZHAO = "Zhao, Lala and Kawahara 2020"
ZHAO_DAILYDIALOG = _dstc10(_ZHAO, _ZHAO_DAILYDIALOG, "appropriateness", "relevance", "content", "grammar")
ZHAO_PERSONACHAT = _dstc10(_ZHAO, _ZHAO_PERSONACHAT, "appropriateness")
GUPTA_DAILYDIALOG = _dstc10("Gupta et al. 2019", _GUPTA, "overall")


# PredictiveEngage: a CSV row for each single judgment.


def read_predictive_engage(path: Path) -> Iterator[Example]:
    """The file names no systems: its first half judges generated replies, its second half the true ones."""
    ratings: dict[tuple[str, str], list[float]] = defaultdict(list)
    with open_text(path) as stream:
        for row in csv.DictReader(stream):
            ratings[row["query"].strip(), row["response"].strip()].append(float(row["human_score"]))
    pairs = list(ratings)
    generated, true = pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :]
    for system, half in (("generated", generated), ("ground-truth", true)):
        for (query, response), (_, truth) in zip(half, true, strict=True):
            references = (truth,) if system == "generated" else ()
            judgments = tuple(ratings[query, response])
            yield Example((Turn(query),), response, system=system, references=references, ratings=judgments)


PREDICTIVE_ENGAGE = RatedSource(
    "fit",
    "graded",
    "Ghazarian et al. 2020",
    _TERMS,
    {"overall": (1, 5)},
    remote_files(
        "rated/predictive-engage",
        "https://raw.githubusercontent.com/PlusLabNLP/PredictiveEngagement/214d3eb20901982d192b05b4d496420dfb273f8e/data",
        {
            "Eng_Scores_queries_gen_gtruth_replies.csv": (
                353_044,
                "47c5a8a5b2b291373ae61072fed187592e28a5986a14ac73786cbdcdf25267a0",
            )
        },
    ),
    read_predictive_engage,
)

"""From topics to summary files, a ROUGE config and scores.

Files have TAC's names: the summary of topic D0901A by run 7, or by assessor 7, is ``D0901-A.M.100.A.7``.
"""

import logging
import re
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from dialogentail.errors import InputError
from dialogentail.io.files import StrPath, atomic_folder, write_text
from dialogentail.scorers import rouge
from dialogentail.scorers.rouge import config
from dialogentail.scorers.rouge.scorer import Scorer
from dialogentail.scorers.tac.topics import Topic

logger = logging.getLogger(__name__)

WORD_LIMIT = 100
RUN_ID = re.compile(r"[\w-]+")
_SUMMARY_NAME = re.compile(rf"([A-Za-z]+[0-9]+-[AB]\.M\.{WORD_LIMIT}\.[A-Z])\.({RUN_ID.pattern})")


def _summary_prefix(topic_id: str) -> str:
    """The name of a topic's summaries without their author, which is also the topic's ID in the ROUGE config."""
    return f"{topic_id[:-1]}-A.M.{WORD_LIMIT}.{topic_id[-1]}"


def _list_summaries(folder: Path) -> dict[str, dict[str, str]]:
    """The file names in a folder, by prefix and author."""
    if not folder.is_dir():
        raise InputError("is not a folder", remedy="Name the folder that holds the summaries", path=folder)
    files: dict[str, dict[str, str]] = defaultdict(dict)
    for name in sorted(path.name for path in folder.iterdir()):
        if match := _SUMMARY_NAME.fullmatch(name):
            files[match[1]][match[2]] = name
        elif _SUMMARY_NAME.match(name):
            logger.warning("%s is left out: its name has more after the author.", folder / name)
    if not files:
        raise InputError("holds no summary", remedy="Their names look like D0901-A.M.100.A.1", path=folder)
    return dict(files)


Summarizer = Callable[[Topic], str | Iterable[str] | None]

# spaCy's sentencizer would load torch, and `text.sentences` rewrites the case and the punctuation.
_LAST_WORD = re.compile(r"""[.!?]["'”’)]*$""")
_FIRST_WORD = re.compile(r"""["'`“‘(]*[A-ZÀ-ÖØ-Þ0-9]""")
_ABBREVIATION = re.compile(
    r"""["'`“‘(]*(?:(?:[A-Z]\.)+|[ap]\.m\.|(?:Mrs?|Ms|Dr|Prof|St|Mt|Sen|Rep|Gov|Gen|Col|Lt|Capt|Sgt|Rev|No|vs"""
    r"|Jan|Feb|Aug|Sept|Oct|Nov|Dec)\.)"
)


def lead(topic: Topic) -> list[str]:
    """The baseline: the first sentence of each document, then the second of each, and so on, none twice."""
    documents = [split_sentences(document["contents"]) for document in topic["docset"]]
    return list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*documents)))))


def split_sentences(text: str) -> list[str]:
    """Sentences end at line ends, and at a stop before a capital unless it closes an abbreviation."""
    sentences: list[list[str]] = []
    for line in text.splitlines():
        previous = None
        for word in line.split():
            if previous is None or _is_break(previous, word):
                sentences.append([])
            sentences[-1].append(word)
            previous = word
    return [" ".join(words) for words in sentences]


def _is_break(before: str, after: str) -> bool:
    return bool(_LAST_WORD.search(before) and _FIRST_WORD.match(after) and not _ABBREVIATION.fullmatch(before))


def summarize(topic: Topic, summarizer: Summarizer) -> str:
    """The summarizer's text, cut to the word limit, with one sentence a line."""
    lines, room = [], WORD_LIMIT
    for sentence in _sentences_from(summarizer, topic):
        if words := sentence.split()[:room]:
            lines.append(" ".join(words) + "\n")
            room -= len(words)
    return "".join(lines)


def _sentences_from(summarizer: Summarizer, topic: Topic) -> list[str]:
    name = topic["id"]
    try:
        summary = summarizer(topic)
        if summary is None or isinstance(summary, str):
            return split_sentences(summary or "")
        is_sequence = isinstance(summary, Iterable) and not isinstance(summary, dict)
        sentences: list[Any] = list(summary) if is_sequence else [summary]
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"the summarizer failed on topic {name} ({type(error).__name__}: {error})"
        raise InputError(cause, path=place.filename, line=place.lineno) from error
    for sentence in sentences:
        if not isinstance(sentence, str):
            cause = f"the summarizer gave {type(sentence).__name__} in place of text for topic {name}"
            raise InputError(cause, remedy="Return a string or a list of sentences")
    return sentences


TAC_SETTINGS = rouge.Settings(max_n=4, lcs=False, stem=True, remove_stop_words=True, word_limit=WORD_LIMIT)


def run(
    topics: Iterable[Topic],
    *,
    models: StrPath,
    output_dir: StrPath,
    run_id: str = "1",
    summarizer: Summarizer = lead,
    data_dir: StrPath | None = None,
) -> rouge.Results:
    """Write each topic's summary and ``rouge_<run_id>.xml`` into `output_dir`, and score them against `models`."""
    if not RUN_ID.fullmatch(run_id):
        raise InputError(f"{run_id!r} cannot name a run", remedy="Use letters, digits, - and _")
    output, models = _absolute(output_dir), _absolute(models)
    if output == models:
        raise InputError("holds the model summaries", remedy="Write the run to another folder", path=output_dir)
    by_prefix = {_summary_prefix(topic["id"]): topic for topic in topics}
    # Summarizing may take hours, so the models and the word lists are looked for first.
    config_text = _config({prefix: {run_id: f"{prefix}.{run_id}"} for prefix in by_prefix}, output, models)
    settings = replace(TAC_SETTINGS, data_dir=data_dir)
    Scorer(settings)

    config_name = f"rouge_{run_id}.xml"
    with atomic_folder(output) as folder:
        for prefix, topic in by_prefix.items():
            summary = summarize(topic, summarizer)
            if not summary:
                logger.warning("The summary for %s is empty, and scores 0.", prefix)
            write_text(folder / f"{prefix}.{run_id}", summary)
        write_text(folder / config_name, config_text)
    logger.info("Wrote the summaries and %s to %s", config_name, output_dir)
    return rouge.evaluate(output / config_name, settings)


def make_config(summaries: StrPath, models: StrPath, *, run_id: str | None = None) -> str:
    """The ROUGE config for one run in the folder `summaries`, or for all of its runs."""
    folder = _absolute(summaries)
    peers = _list_summaries(folder)
    if run_id is not None:
        peers = {prefix: {run_id: files[run_id]} for prefix, files in peers.items() if run_id in files}
        if not peers:
            raise InputError(f"holds no summary of run {run_id!r}", remedy="Check the run's ID", path=summaries)
    return _config(peers, folder, _absolute(models))


def _config(peers: Mapping[str, dict[str, str]], peer_root: Path, model_root: Path) -> str:
    models = _list_summaries(model_root)
    scored = sorted(peers.keys() & models.keys())
    if not scored:
        remedy = f"It has {min(models)} and the like: check the year"
        raise InputError("holds no model summary for any of the topics", remedy=remedy, path=model_root)
    if unscored := sorted(peers.keys() - models.keys()):
        logger.warning("Not scored, for want of model summaries: %s", ", ".join(unscored))
    if unanswered := sorted(prefix for prefix in models.keys() - peers.keys() if "-A." in prefix):
        logger.warning("Not scored, for want of a summary: %s", ", ".join(unanswered))
    return config.format_config(
        config.Topic(prefix, str(peer_root), str(model_root), peers[prefix], models[prefix]) for prefix in scored
    )


def _absolute(folder: StrPath) -> Path:
    """So that the config works from any working directory."""
    return Path(folder).expanduser().resolve()

"""From topics to summary files, a ROUGE config and scores."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from dialogentail.errors import InputError
from dialogentail.formats.files import StrPath, atomic_folder, write_text
from dialogentail.scorers import rouge
from dialogentail.scorers.rouge import config
from dialogentail.scorers.rouge.scorer import Scorer
from dialogentail.scorers.tac.naming import RUN_ID, WORD_LIMIT, list_summaries, summary_prefix
from dialogentail.scorers.tac.summaries import Summarizer, lead, summarize
from dialogentail.scorers.tac.topics import Topic

logger = logging.getLogger(__name__)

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
    by_prefix = {summary_prefix(topic["id"]): topic for topic in topics}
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
    peers = list_summaries(folder)
    if run_id is not None:
        peers = {prefix: {run_id: files[run_id]} for prefix, files in peers.items() if run_id in files}
        if not peers:
            raise InputError(f"holds no summary of run {run_id!r}", remedy="Check the run's ID", path=summaries)
    return _config(peers, folder, _absolute(models))


def _config(peers: Mapping[str, dict[str, str]], peer_root: Path, model_root: Path) -> str:
    models = list_summaries(model_root)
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

"""The 2019 toolkit's ``plot``: the main command as one call."""

from collections.abc import Sequence

from dialogentail.io.files import StrPath
from dialogentail.jobs.evaluate import evaluate


def plot(
    response_file: StrPath,
    human_judgment_file: StrPath | None,
    generator_types: Sequence[str] | None,
    bert_model_dir: StrPath | None = None,
    esim_model: StrPath | None = None,
    embedding_method: StrPath | None = None,
    plots_dir: StrPath | None = None,
) -> None:
    """Print the statistics, and write the plots, ``scores.csv`` and ``results.json`` in `plots_dir` (``./plots``)."""
    evaluation = evaluate(
        response_file,
        human_judgment=human_judgment_file,
        generator_types=generator_types or None,
        entailment_model=bert_model_dir,
        esim_model=esim_model,
        embedding=embedding_method,
        plots_dir=plots_dir or "plots",
        keep_loaded=False,
    )
    print(evaluation)

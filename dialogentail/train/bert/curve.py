"""The training log, as a table and as a plot."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.ticker import MaxNLocator

from dialogentail.formats.files import write_text
from dialogentail.report.style import canvas, save_figure

LogRow = dict[str, Any]
"""``step``, ``epoch``, ``learning_rate``, ``train_loss`` and, where the model was validated, `VALIDATION_COLUMNS`."""

_SCORES = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "entailment_recall": "entailment recall",
    "auc_true_vs_neutral": "AUC, true against neutral",
}
VALIDATION_COLUMNS = {"eval_loss": "loss"} | {name: name for name in _SCORES}


def write_log(log: list[LogRow], folder: Path) -> None:
    """Write ``training_log.csv`` and ``training_curve.png``."""
    table = pd.DataFrame(log)
    write_text(folder / "training_log.csv", table.to_csv(index=False, float_format="%.6g", lineterminator="\n"))
    validated = "eval_loss" in table
    with canvas(6.8 if validated else 3.4, 2.5) as (figure, losses):
        losses.plot(table["step"], table["train_loss"], linewidth=0.8, label="training")
        losses.set(xlabel="step", ylabel="loss")
        if validated:
            points = table.dropna(subset="eval_loss")
            losses.plot(points["step"], points["eval_loss"], marker=".", label="validation")
            grid = figure.add_gridspec(1, 2)
            losses.set_subplotspec(grid[0])
            scores = figure.add_subplot(grid[1], sharex=losses, xlabel="step", ylabel="validation", ylim=(-0.02, 1.02))
            for column, label in _SCORES.items():
                scores.plot(points["step"], points[column].astype(float), marker=".", label=label)
            scores.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
        losses.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
        losses.xaxis.set_major_locator(MaxNLocator(nbins=5, integer=True))
    save_figure(figure, folder / "training_curve.png")

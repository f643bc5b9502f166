"""The one look of every plot: colour-blind-safe, sized for a paper's column, with fonts embedded."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import seaborn
from matplotlib import rcsetup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dialogentail.formats.files import StrPath, atomic_path
from dialogentail.report.wording import printable

# From Okabe and Ito's palette.
BLUE, ORANGE, VERMILION, GREEN, SKY = "#0072B2", "#E69F00", "#D55E00", "#009E73", "#56B4E9"
GREY, INK = "#8C8C8C", "#262626"

_LONGEST_LABEL = 32
_STYLE: dict[Any, Any] = {
    **seaborn.axes_style("ticks"),
    "font.family": "DejaVu Sans",
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.prop_cycle": rcsetup.cycler(color=[BLUE, ORANGE, GREEN, VERMILION, SKY, GREY]),
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#E6E6E6",
    "grid.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "text.usetex": False,
    "text.parse_math": True,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # TrueType: publishers refuse matplotlib's default Type 3
    "svg.fonttype": "path",
    "svg.hashsalt": "dialogentail",
}
# Without a date, the same data gives the same bytes.
_METADATA: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


class _ShownFigure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain figure only once pyplot has been used."""
        return render(self, "png")


@contextmanager
def canvas(width: float = 3.4, height: float = 2.5) -> Iterator[tuple[Figure, Axes]]:
    """A figure (in inches) to draw on inside the block. It leaves pyplot and the caller's settings alone."""
    with matplotlib.rc_context(_STYLE):
        figure = _ShownFigure(figsize=(width, height), layout="constrained")
        yield figure, figure.add_subplot()


def plain_label(text: str) -> str:
    """A user's text as a label: short, on one line, and never read as a formula."""
    text = printable(text)
    if len(text) > _LONGEST_LABEL:
        half = _LONGEST_LABEL // 2
        text = f"{text[: half - 1]}…{text[-half:]}"
    return text.replace("$", r"\$")


def render(figure: Figure, file_format: str) -> bytes:
    """The figure as ``pdf``, ``png`` or ``svg``."""
    buffer = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        figure.savefig(buffer, format=file_format, metadata=_METADATA.get(file_format))
    return buffer.getvalue()


def save_figure(figure: Figure, path: StrPath) -> None:
    """Write the figure, whole or not at all, in the format that the path's suffix names."""
    with atomic_path(path) as scratch:
        scratch.write_bytes(render(figure, Path(path).suffix.removeprefix(".")))

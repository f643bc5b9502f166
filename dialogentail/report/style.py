"""The one look of every plot: colour-blind-safe, sized for a paper's column, with fonts embedded."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
import seaborn
from matplotlib import font_manager, rcsetup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from dialogentail.io.files import StrPath, atomic_path
from dialogentail.report.wording import printable

logger = logging.getLogger(__name__)

# From Okabe and Ito's palette.
BLUE, ORANGE, VERMILION, GREEN, SKY = "#0072B2", "#E69F00", "#D55E00", "#009E73", "#56B4E9"
GREY, INK = "#8C8C8C", "#262626"

_LONGEST_LABEL = 32
_FONT = "DejaVu Sans"  # it comes with matplotlib
_STYLE: dict[Any, Any] = {
    **seaborn.axes_style("ticks"),
    "font.family": _FONT,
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
    texts = figure.findobj(Text)
    fallbacks, all_drawn = _fallback_fonts(frozenset("".join(text.get_text() for text in texts)) - _own_characters())
    for text in texts if fallbacks else ():
        text.set_fontfamily([_FONT, *fallbacks])
    # Text that is left as text is drawn by the viewer, which may have a font for it.
    style: dict[Any, Any] = _STYLE if all_drawn else _STYLE | {"svg.fonttype": "none"}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        figure.savefig(buffer, format=file_format, metadata=_METADATA.get(file_format))
    return buffer.getvalue()


@cache
def _own_characters() -> frozenset[str]:
    return frozenset(map(chr, FT2Font(font_manager.findfont(_FONT)).get_charmap())) | {"\n"}


@cache
def _fallback_fonts(characters: frozenset[str]) -> tuple[list[str], bool]:
    """The installed families that have `characters`, and whether they have them all."""
    families, missing = [], set(characters)
    # The disk is searched, since matplotlib's own list leaves out the fonts that were installed after it was made.
    for path in sorted(font_manager.findSystemFonts(), key=_regular_first) if missing else ():
        with suppress(OSError, RuntimeError, NotImplementedError):  # not all fonts load: colour emoji do not
            font = FT2Font(path)
            if found := {character for character in missing if font.get_char_index(ord(character))}:
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                if not (missing := missing - found):
                    break
    if missing:
        logger.warning(
            "No installed font has %s, so plots may show boxes. Install one that does, such as Noto Sans CJK.",
            "".join(sorted(missing)[:10]),
        )
    return families, not missing


def _regular_first(path: str) -> tuple[bool, str]:
    return "regular" not in path.lower(), path


def save_figure(figure: Figure, path: StrPath) -> None:
    """Write the figure, whole or not at all, in the format that the path's suffix names."""
    with atomic_path(path) as scratch:
        scratch.write_bytes(render(figure, Path(path).suffix.removeprefix(".")))

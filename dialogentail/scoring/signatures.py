"""The line of text that says what a score means."""

from dialogentail.metrics.base import Metric
from dialogentail.version import __version__


def signature(name: str, metric: Metric) -> str:
    """Two scores can be compared when this is the same for both: ``bleu|smooth:exp|dialogentail:0.1.0``."""
    settings = (f"{setting}:{value}" for setting, value in metric.settings.items())
    return "|".join([name, *settings, f"dialogentail:{__version__}"])

"""What to measure, and how."""

from dataclasses import dataclass

from dialogentail.errors import InputError
from dialogentail.io.files import StrPath
from dialogentail.version import __version__

MAX_N = 100
MAX_RESAMPLES = 100_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The flags of ROUGE-1.5.5, with its defaults: ROUGE-L alone, on all the words as they are."""

    max_n: int = 0  # -n
    lcs: bool = True  # off with -x
    skip_bigrams: bool = False  # ROUGE-S: -2, or -2 -U
    skip_bigrams_and_unigrams: bool = False  # ROUGE-SU: -2 -u, or -2 -U
    skip_gap: int = 4  # the value of -2; no limit if negative
    stem: bool = False  # -m
    remove_stop_words: bool = False  # -s
    word_limit: int = 0  # -l; no limit if 0
    best_reference: bool = False  # -f B
    alpha: float = 0.5  # -p
    confidence: float = 95  # -c
    resamples: int = 1000  # -r
    data_dir: StrPath | None = None  # -e

    def __post_init__(self) -> None:
        for name, value, least, most in (
            ("max_n (-n)", self.max_n, 0, MAX_N),
            ("alpha (-p)", self.alpha, 0, 1),
            ("confidence (-c)", self.confidence, 0, 100),
            ("resamples (-r)", self.resamples, 1, MAX_RESAMPLES),
        ):
            if not least <= value <= most:
                raise InputError(f"{name} is {value}", remedy=f"Give a value from {least} to {most:,}")
        if self.word_limit < 0:
            raise InputError(f"word_limit (-l) is {self.word_limit}", remedy="Give a count, or 0 for no limit")
        if not (self.max_n or self.lcs or self.skip_bigrams or self.skip_bigrams_and_unigrams):
            raise InputError("no measure is selected", remedy="Leave out -x, or add -n or -2")

    @property
    def signature(self) -> str:
        """Our version and every setting."""
        return "|".join(["rouge", *(f"{k}:{v}" for k, v in vars(self).items()), f"dialogentail:{__version__}"])


DEFAULT_SETTINGS = Settings()

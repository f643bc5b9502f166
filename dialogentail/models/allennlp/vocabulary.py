"""An archive's ``vocabulary`` folder: which label each logit stands for, and which word each embedding row."""

from dataclasses import dataclass

LABELS_FILE, WORDS_FILE = "vocabulary/labels.txt", "vocabulary/tokens.txt"
PADDING, UNKNOWN = "@@PADDING@@", "@@UNKNOWN@@"


@dataclass(frozen=True)
class Vocabulary:
    """`words` starts with `PADDING` and holds `UNKNOWN`; it is empty for a model with no word embedding."""

    labels: tuple[str, ...]
    words: tuple[str, ...] = ()

    def as_files(self) -> dict[str, str]:
        files = {LABELS_FILE: self.labels, "vocabulary/non_padded_namespaces.txt": ("*tags", "*labels")}
        if self.words:
            files[WORDS_FILE] = self.words[1:]
        return {name: "".join(f"{entry}\n" for entry in entries) for name, entries in files.items()}

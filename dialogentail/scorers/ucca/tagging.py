"""Part-of-speech tags for the reference's tokens: given, or else from a spaCy pipeline."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from dialogentail.errors import InputError
from dialogentail.io.files import StrPath, display_name
from dialogentail.io.json_files import read_json
from dialogentail.scorers.ucca.graph import Passage

if TYPE_CHECKING:
    from spacy.language import Language

DEFAULT_SPACY_MODEL = "en_core_web_sm"

GivenTags = Sequence[str] | Mapping[str, Sequence[str]] | StrPath

# Those of Universal Dependencies, with CONJ of its first version and spaCy's SPACE.
_UNIVERSAL_TAGS = {
    *("ADJ", "ADP", "ADV", "AUX", "CCONJ", "CONJ", "DET", "INTJ", "NOUN", "NUM"),
    *("PART", "PRON", "PROPN", "PUNCT", "SCONJ", "SPACE", "SYM", "VERB", "X"),
}


def given_tags(refs: Sequence[Passage], given: GivenTags) -> list[list[str]]:
    """A list of tags for each passage, from lists by passage ID, a lone passage's list, or a JSON file of either."""
    if isinstance(given, Mapping | Sequence) and not isinstance(given, str):
        tags, path = given, None
    else:
        tags, path = read_json(given), display_name(given)
    if isinstance(tags, Mapping):
        return [_checked(_entry(tags, ref, path), ref, path) for ref in refs]
    if len(refs) > 1:
        cause = f"one list of tags cannot serve {len(refs)} passages"
        raise InputError(cause, remedy='Give them by passage ID: {"ID": ["NOUN", ...]}', path=path)
    return [_checked(tags, refs[0], path)]


def _entry(tags: Mapping[str, object], ref: Passage, path: str | None) -> object:
    """The tags under a passage's ID, which may follow the name of its corpus, as in ``dev/2930``."""
    keys = [ref.id] if ref.id in tags else [key for key in tags if str(key).rpartition("/")[2] == ref.id]
    if len(keys) != 1:
        cause = f"there are {len(keys) or 'no'} lists of tags for passage {ref.id}"
        raise InputError(cause, remedy="Give one list under each passage's ID", path=path)
    return tags[keys[0]]


def _checked(tags: object, ref: Passage, path: str | None) -> list[str]:
    if isinstance(tags, str) or not isinstance(tags, Sequence) or len(tags) != len(ref.tokens):
        cause = f"passage {ref.id} needs a list of {len(ref.tokens)} tags"
        raise InputError(cause, remedy="Give one for each token, punctuation included", path=path)
    for tag in tags:
        # Another tag set would match no construction, and an empty construction scores 1.
        if str(tag) not in _UNIVERSAL_TAGS:
            cause = f"passage {ref.id} has the tag {tag!r}"
            raise InputError(cause, remedy="Use universal tags, such as VERB, NOUN, ADJ and X", path=path)
    return list(tags)


def spacy_tags(refs: Sequence[Passage], model: StrPath) -> list[list[str]]:
    """Tag the passages' own tokens."""
    from spacy.tokens import Doc

    pipeline = _load(str(Path(model).expanduser()))
    docs = (Doc(pipeline.vocab, words=[token.text or "_" for token in ref.tokens.values()]) for ref in refs)
    tags = [[token.pos_ for token in doc] for doc in pipeline.pipe(docs)]
    if not any(map(any, tags)):
        raise InputError(f"the spaCy pipeline {model} gives no part-of-speech tags", remedy="Name one with a tagger")
    return tags


@lru_cache(maxsize=1)
def _load(model: str) -> "Language":
    import spacy

    try:
        return spacy.load(model)
    except (OSError, ValueError, AttributeError) as error:
        cause = f"the chosen constructions need part-of-speech tags, and the spaCy pipeline {model} cannot be loaded"
        remedy = f"Run `python -m spacy download {DEFAULT_SPACY_MODEL}`, or give --spacy_model or --pos_tags"
        raise InputError(cause, remedy=remedy) from error

"""Finding the files that a config names, which were often named on another machine."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from dialogentail.datasets.download import fetch, fetch_url, is_url
from dialogentail.datasets.manifest import MANIFEST
from dialogentail.datasets.published import ELMO_OPTIONS, ELMO_WEIGHTS, INFERCONVAI, elmo_folder, inferconvai
from dialogentail.formats.json_files import read_json


def locate(location: str, folders: Sequence[Path] = ()) -> Path | None:
    """The file at `location`: as it stands, under one of `folders`, or downloaded if it is public data or a URL."""
    if is_url(location):
        # AllenNLP's bucket has two addresses, one in the configs of each generation.
        url = location.replace("//allennlp.s3.amazonaws.com/", "//s3-us-west-2.amazonaws.com/allennlp/")
        published = next((name for name, remote in MANIFEST.items() if remote.url == url), None)
        return _fetch_public(published) if published else fetch_url(location)
    file = _first_file([Path(location), *(folder / location for folder in folders)])
    return _fetch_public(location) if file is None and location in MANIFEST else file


def locate_moved(location: str, folders: Sequence[Path]) -> Path | None:
    """As `locate`, but before any download try each tail of `location`, down to its last part, under `folders`."""
    parts = PurePosixPath(location.replace("\\", "/").lstrip("/")).parts
    tails = [folder.joinpath(*parts[start:]) for start in range(len(parts)) for folder in folders]
    return _first_file([Path(location), *tails]) or locate(location)


def _fetch_public(name: str) -> Path:
    """A file of the manifest. Those that have no known hash are checked by parsing."""
    if split := next((split for split, each in INFERCONVAI.items() if each == name), None):
        return inferconvai(split)
    if name == ELMO_WEIGHTS:
        return elmo_folder() / PurePosixPath(name).name
    return fetch(name, read_json if name == ELMO_OPTIONS else None)


def _first_file(candidates: Iterable[Path]) -> Path | None:
    # Path.is_file raises at a folder that may not be entered, such as the home of whoever trained the model.
    return next(filter(os.path.isfile, candidates), None)

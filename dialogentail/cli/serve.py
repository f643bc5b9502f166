"""Score over HTTP: POST one record or a list to /score, and get the rows that `score` gives.

examples:
  dialogentail serve --port 8000 --metrics coherence,consistency
  curl localhost:8000/score --json '{"history": ["Where is my order?"], "response": "It left yesterday."}'
"""

import argparse
from importlib.util import find_spec

from dialogentail.cli.flags import add_flags, given_keywords
from dialogentail.errors import InputError
from dialogentail.jobs.keywords import ServeKeywords


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, ServeKeywords)


def run(args: argparse.Namespace) -> int:
    if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client"))):
        raise InputError("the server needs the extra `serve`", remedy="In a checkout, run pip install '.[serve]'")
    from dialogentail.server import serve

    serve(**given_keywords(args, ServeKeywords))
    return 0

"""List or download the public data. It is kept in DIALOGENTAIL_DATA, by default in your cache folder."""

import argparse
import json
import logging

from dialogentail.errors import InputError

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    listing = actions.add_parser("list", help="show each name, and whether its files are here")
    listing.add_argument(
        "--json",
        action="store_true",
        help="print JSON, with each file's path and address, and each set's terms and aspects",
    )
    download = actions.add_parser("download", help="download what is missing, and check what is here")
    download.add_argument("names", nargs="+", metavar="NAME", help="a name or a group from the list")


def run(args: argparse.Namespace) -> int:
    if args.action == "download":
        return _download(args.names)
    print(_as_json() if args.json else _as_table())
    return 0


def _download(names: list[str]) -> int:
    from dialogentail.datasets.catalog import select
    from dialogentail.datasets.download import data_dir

    status = 0
    for name, entry in select(names).items():
        try:
            entry.download()
        except InputError as error:
            logger.error("error: %s: %s", name, error)
            status = 2
        else:
            print(f"{name}: ready in {data_dir() if entry.files else 'the package'}")
    return status


def _as_table() -> str:
    from dialogentail.datasets.catalog import CATALOG
    from dialogentail.datasets.download import data_dir
    from dialogentail.datasets.rated import GROUPS
    from dialogentail.report.tables import format_table

    rows = [
        (
            name,
            entry.kind,
            f"{entry.size / 1e6:.1f}" if entry.size else "",
            "yes" if entry.is_present else "no",
            entry.credit,
        )
        for name, entry in CATALOG.items()
    ]
    table = format_table(rows, ("name", "kind", "MB", "here", "credit"))
    groups = "".join(f"  {group}: {', '.join(names)}\n" for group, names in GROUPS.items())
    return f"{table}\n\nGroups:\n{groups}\nData folder: {data_dir()}"


def _as_json() -> str:
    from dialogentail.datasets.catalog import CATALOG
    from dialogentail.datasets.download import data_dir
    from dialogentail.datasets.manifest import MANIFEST
    from dialogentail.datasets.rated import RATED_SETS, aspect_name

    listing: dict[str, dict[str, object]] = {
        name: {
            "kind": entry.kind,
            "credit": entry.credit,
            "bytes": entry.size,
            "present": entry.is_present,
            "files": {str(data_dir() / path): MANIFEST[path].url for path in entry.files},
        }
        for name, entry in CATALOG.items()
    }
    for name, source in RATED_SETS.items():
        aspects = {aspect_name(aspect): scale for aspect, scale in source.aspects.items()}
        listing[name] |= {"terms": source.terms, "ratings": source.kind, "aspects": aspects}
    return json.dumps(listing, indent=2)

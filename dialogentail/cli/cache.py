"""Inspect or clear the score cache. It lives in DIALOGENTAIL_CACHE, or else in the user's cache folder."""

import argparse
import json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["info", "clear"], help="show what is cached, or delete the cached scores")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    from dialogentail.report.tables import format_table
    from dialogentail.scores.cache import cache_info, cache_path, clear_cache

    if args.action == "clear":
        freed, path = clear_cache(), str(cache_path())
        print(json.dumps({"path": path, "bytes_freed": freed}) if args.json else f"Freed {freed / 1e6:.1f} MB: {path}")
        return 0
    info = cache_info()
    counts = info.rows_by_signature
    if args.json:
        print(json.dumps({"path": str(info.path), "bytes": info.size, "rows": info.rows, "signatures": counts}))
        return 0
    print(f"{info.path}: {info.rows:,} rows, {info.size / 1e6:.1f} MB")
    if counts:
        print("\n" + format_table(counts.items(), ["signature", "rows"]))
    return 0

"""Peak memory and CPU time of `report`, with two fields and the page, on made-up score files of growing size.

python benchmarks/report_memory.py 50000 500000
"""

import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from dialogentail.io.score_cells import Record
from dialogentail.scores.files import write_records

WORDS = [
    first + last for first in ("or", "pa", "re", "sho", "ti", "de", "ca") for last in ("der", "cel", "p", "me", "y")
]


def rows(count: int) -> Iterator[Record]:
    """Each is its own conversation, with its own words; 5% are broken, over 30 days and 200 customers."""
    rng, start = random.Random(0), datetime(2026, 3, 1, tzinfo=UTC)
    for number in range(count):
        is_broken = rng.random() < 0.05
        yield {
            "id": number,
            "conversation_id": str(number),
            "coherence": (rng.random() + (not is_broken)) / 2,
            "coherence_reason": "off_topic" if is_broken else None,
            "response": " ".join(rng.choices(WORDS, k=20)),
            "history": [" ".join(rng.choices(WORDS, k=10))],
            "timestamp": (start + timedelta(days=30 * number / count)).isoformat(),
            "metadata": {"customer": f"c{rng.randrange(200)}"},
        }


def main() -> None:
    for count in map(int, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as folder:
            scores, page = Path(folder, "scores.jsonl"), Path(folder, "page.html")
            write_records(rows(count), scores, columns=[], signatures={"coherence": "coherence|judge:none"})
            words = ["report", str(scores), "--by", "day,metadata.customer", "--output", str(page)]
            child = subprocess.Popen([sys.executable, "-m", "dialogentail", *words], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                sys.exit("The report failed.")
            peak, size = usage.ru_maxrss / 1024, page.stat().st_size / 2**20  # Linux counts in KiB
            print(f"{count:,} rows: peak {peak:.0f} MiB, {usage.ru_utime:.0f} s of CPU, a page of {size:.1f} MiB")


if __name__ == "__main__":
    main()

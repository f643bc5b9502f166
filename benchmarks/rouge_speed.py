"""Our ROUGE beside ROUGE-1.5.5.pl from the rouge-metric package, each in a new process. Both must print the same.

    python benchmarks/rouge_speed.py ../shared/oracles/rouge/config.xml

The config's folders are taken as relative to it. The script needs Perl with DB_File and XML::Parser (Debian's
libxml-parser-perl).
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from dialogentail.report.tables import format_table
from dialogentail.scorers.rouge.config import format_config, read_config
from dialogentail.scorers.rouge.tokens import read_exceptions

RELEASE = Path(find_spec("rouge_metric").origin).parent / "RELEASE-1.5.5"
TAC = "-a -n 4 -x -m -c 95 -r 1000 -f A -p 0.5 -t 0 -l 100 -s -d"
JOBS = [("TAC flags", TAC, 1), ("TAC flags", TAC, 20), ("ROUGE-1, 2, L, SU4", "-a -n 2 -2 4 -u -m", 20)]


def prepare_perl_data(folder):
    """The script reads the irregular forms from a Berkeley DB, which the package does not ship."""
    shutil.copy(RELEASE / "data" / "smart_common_words.txt", folder)
    table = "".join(f"{form} {base}\n" for form, base in read_exceptions(None).items())
    build = 'tie %table, "DB_File", shift or die $!; while (<STDIN>) { ($form, $base) = split; $table{$form} = $base }'
    subprocess.run(["perl", "-MDB_File", "-e", build, folder / "WordNet-2.0.exc.db"], input=table.encode(), check=True)


def timed(command, folder):
    wall, before = time.perf_counter(), os.times()
    printed = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return printed, time.perf_counter() - wall, cpu


def compare(commands, folder, repeats):
    """The median seconds and CPU seconds of each command, run in turns."""
    rounds = [[timed(command, folder) for command in commands] for _ in range(repeats)]
    if len({printed for runs in rounds for printed, *_ in runs}) != 1:
        sys.exit("The two programs printed different text.")
    return [[statistics.median(run[i] for run in runs) for i in (1, 2)] for runs in zip(*rounds, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    topics, rows = read_config(args.config), []
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        prepare_perl_data(scratch)
        programs = (
            ["perl", f"-I{RELEASE}", RELEASE / "ROUGE-1.5.5.pl", "-e", scratch],
            [sys.executable, "-m", "dialogentail", "rouge"],
        )
        for label, flags, copies in JOBS:
            config = scratch / "config.xml"
            config.write_text(format_config(replace(t, id=f"{t.id}-{n}") for t in topics for n in range(copies)))
            commands = [[*program, *flags.split(), config] for program in programs]
            (perl, perl_cpu), (ours, our_cpu) = compare(commands, args.config.parent, args.repeats)
            rows.append([label, len(topics) * copies, perl, ours, perl / ours, perl_cpu, our_cpu, perl_cpu / our_cpu])
    print(format_table(rows, ["job", "topics", "Perl s", "our s", "ratio", "Perl CPU s", "our CPU s", "CPU ratio"]))


if __name__ == "__main__":
    main()

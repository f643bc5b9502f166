#!/usr/bin/env bash
# Rebuild the shipped judges: judge.sh [--output_dir DIR] [--permissive_only] [--seed N]
# --help lists every flag; PYTHON chooses the interpreter.
set -euo pipefail

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
python=python3
if [[ -z ${VIRTUAL_ENV:-} && -x $root/.venv/bin/python ]]; then
    python=$root/.venv/bin/python
fi

export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
exec "${PYTHON:-$python}" -P -m dialogentail.cli.rebuild_judges "$@"

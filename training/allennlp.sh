#!/usr/bin/env bash
# Train ESIM: allennlp.sh -s DIR [--overwrite | --recover] [--config FILE] [--overrides JSON]
# The config is the paper's unless one is named. --help lists every flag; PYTHON chooses the interpreter.
set -euo pipefail

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
python=python3
if [[ -z ${VIRTUAL_ENV:-} && -x $root/.venv/bin/python ]]; then
    python=$root/.venv/bin/python
fi

export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
exec "${PYTHON:-$python}" -P -m dialogentail train esim --config "$root/training/configs/esim_elmo.jsonnet" "$@"

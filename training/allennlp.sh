#!/usr/bin/env bash
# Train ESIM: allennlp.sh -s DIR [--overwrite | --recover] [--config FILE] [--overrides JSON]
# The config is the paper's unless one is named. --help lists every flag; PYTHON chooses the interpreter.
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
exec bash "$here/run_python.sh" -m dialogentail train esim --config "$here/configs/esim_elmo.jsonnet" "$@"

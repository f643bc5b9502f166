#!/usr/bin/env bash
# Rebuild the shipped consistency model: consistency.sh [--output_dir DIR] [--seed N]
# --help lists every flag; PYTHON chooses the interpreter.
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
exec bash "$here/run_python.sh" -m training.consistency "$@"

#!/usr/bin/env bash
# Rebuild the shipped judges: judge.sh [--output_dir DIR] [--permissive_only] [--seed N]
# --help lists every flag; PYTHON chooses the interpreter.
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
exec bash "$here/run_python.sh" -m training.judge "$@"

#!/usr/bin/env bash
# Rebuild the shipped grounding model: grounding.sh [--output_dir DIR] [--seed N]
# --help lists every flag; PYTHON chooses the interpreter.
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
exec bash "$here/run_python.sh" -m training.grounding "$@"

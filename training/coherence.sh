#!/usr/bin/env bash
# Rebuild the judges of coherence and coherence_open: coherence.sh [--output_dir DIR] [--open_only] [--seed N]
# --help lists every flag; PYTHON chooses the interpreter.
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
exec bash "$here/run_python.sh" -m training.coherence "$@"

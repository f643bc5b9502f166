PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
EXTRAS = dev,llm,ray,rouge,serve,bench

.PHONY: demo test lint test-lowest venv

demo: $(VENV)/.installed
	$(BIN)/dialogentail evaluate --response_file demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The quick tests, with each dependency at the lowest version that pyproject.toml admits.
test-lowest:
	$(MAKE) venv VENV=$(VENV)-lowest
	sed -n '/^dependencies = /,/^]/s/^ *"\([^>[]*\)[^>]*>=\([0-9.]*\).*/\1==\2/p' pyproject.toml > $(VENV)-lowest/lowest.txt
	$(VENV)-lowest/bin/python -m pip install --constraint $(VENV)-lowest/lowest.txt --editable . pytest hypothesis psutil
	$(VENV)-lowest/bin/pytest -m "not hub" $(QUICK_TESTS)

QUICK_TESTS = tests/datasets tests/esim/test_archives.py tests/esim/test_elmo.py tests/input tests/jobs tests/metrics \
	tests/models tests/stats

# An environment that was moved, or whose Python is gone, is built again. Only a virtual environment is ever cleared.
venv:
	@{ $(BIN)/python --version && $(BIN)/pip --version; } >/dev/null 2>&1 || { \
	  $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "error: dialogentail needs Python 3.11 or newer, not %s. Name one: make PYTHON=python3.12" % sys.version.split()[0])' && \
	  echo "Creating $(VENV)" && \
	  $(PYTHON) -m venv $(if $(wildcard $(VENV)/pyvenv.cfg),--clear) $(VENV); }

# make looks at a target's date before `venv` can clear it, so the cleared environment's own date must count.
$(VENV)/pyvenv.cfg: venv ;

$(VENV)/.installed: pyproject.toml constraints.txt $(VENV)/pyvenv.cfg
	@echo "Installing. On Linux PyTorch brings about 3 GB of CUDA libraries: see the README for a CPU-only install."
	$(BIN)/python -m pip install --constraint constraints.txt --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[$(EXTRAS)]'
	touch $@ $(VENV)/.installed

# Each target creates .venv if necessary, with the Python version in .python-version. Set PYTHON to
# that interpreter's path if it is not found. SLID_DATA is the parent directory of the corpora.
export PYTHON
VENV ?= .venv
BIN := $(VENV)/bin
SLID := $(BIN)/slid
SLID_DATA ?= data
override SLID_DATA := $(abspath $(patsubst ~/%,$(HOME)/%,$(SLID_DATA)))
export SLID_DATA

# On Linux, PyPI's torch is a CUDA build of several GB. For the smaller CPU build:
# make test TORCH='torch --index-url https://download.pytorch.org/whl/cpu'
TORCH ?= torch
PAPERS := guha bakshi namburi bachate ibrahim
STUDIES := $(PAPERS) tables

.PHONY: install install-all install-ci demo demo-paper test test-fast lint docs check-install \
	bench bench-accuracy bench-selection bench-selectors bench-importance bench-intervals \
	bench-copies check-kills check-reproduce bench-study reproduce $(STUDIES:%=reproduce-%)
.NOTPARALLEL:

install: $(VENV)/.core
install-all: $(VENV)/.neural $(VENV)/.dev

# Installs what `test` and `lint` need in one step. uv downloads in parallel and compiles no
# bytecode, and only torch.compile needs triton (1 GB). pip is the fallback, since uv ignores the
# index settings in pip.conf.
CI_REQUIREMENT := -e '.[neural,opensmile,dev,cluster]'
install-ci:
	sh scripts/create_venv.sh $(VENV)
	$(BIN)/pip install -q uv
	echo triton | UV_HTTP_TIMEOUT=180 $(BIN)/uv pip install -q --python $(VENV) --system-certs \
		--excludes - $(CI_REQUIREMENT) || $(BIN)/pip install -q $(CI_REQUIREMENT)
	cd $(VENV) && touch .core .neural .opensmile .dev

$(VENV)/.core: pyproject.toml .python-version
	sh scripts/create_venv.sh $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.neural: $(VENV)/.core
	$(BIN)/pip show -q torch 2>/dev/null || $(BIN)/pip install -q $(TORCH)
	$(BIN)/pip install -q -e '.[neural]'
	touch $@

$(VENV)/.opensmile: $(VENV)/.core
	$(BIN)/pip install -q -e '.[opensmile]'
	touch $@

$(VENV)/.benchmark: $(VENV)/.neural
	$(BIN)/pip install -q ctranslate2 fastcan
	touch $@

$(VENV)/.dev: $(VENV)/.core
	$(BIN)/pip install -q -e '.[dev,cluster]'
	touch $@

demo-paper: $(VENV)/.core
	$(SLID) extract --config demo.yaml
	$(SLID) select --config demo.yaml
	$(SLID) train --config demo.yaml
	$(SLID) compare --config demo.yaml
	$(SLID) evaluate --config demo.yaml

demo: demo-paper
	$(SLID) evaluate --config demo_whisper.yaml
	@$(BIN)/python -m reproduce.demo

test: $(VENV)/.neural $(VENV)/.opensmile $(VENV)/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadscope

test-fast: $(VENV)/.dev
	HF_HUB_OFFLINE=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadscope -m 'not slow and not network'

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy slidcli

docs: $(VENV)/.core
	$(BIN)/python scripts/generate_option_reference.py docs/options.md

check-install:
	sh tests/check_install.sh

check-kills: $(VENV)/.dev
	$(BIN)/python -m benchmarks.kills

check-reproduce: $(VENV)/.dev
	BIN=$(BIN) sh tests/check_reproduce.sh

bench: $(VENV)/.dev $(VENV)/.benchmark .venv-peers/.peers
	$(BIN)/python -m benchmarks.speed $(ROWS)

bench-study: $(VENV)/.dev
	$(BIN)/python -m benchmarks.study $(ROWS)

bench-accuracy: $(VENV)/.dev
	$(BIN)/python -m benchmarks.accuracy $(ROWS)

bench-selection: $(VENV)/.dev
	$(BIN)/python -m benchmarks.selection_accuracy $(ROWS)

bench-importance: $(VENV)/.dev
	$(BIN)/python -m benchmarks.importance

bench-selectors: $(VENV)/.dev
	$(BIN)/python -m benchmarks.ranking

bench-intervals: $(VENV)/.core
	$(BIN)/python -m benchmarks.intervals

bench-copies: $(VENV)/.core
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.copies

# mealpy requires NumPy 1.26, whose newest wheels are for Python 3.12.
.venv-peers/.peers: benchmarks/peers.txt
	PYTHON= sh scripts/create_venv.sh .venv-peers 3.12
	.venv-peers/bin/pip install -q -r $<
	touch $@

reproduce: $(PAPERS:%=reproduce-%)
reproduce-bakshi: $(VENV)/.opensmile
reproduce-bachate: $(VENV)/.neural
$(STUDIES:%=reproduce-%): reproduce-%: $(VENV)/.core
	$(BIN)/python -m reproduce.$* $(if $(filter-out 0,$(SAMPLE)),--sample) $(SET:%=--set=%)

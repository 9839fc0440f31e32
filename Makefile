# Each target sets up what it needs. ARGS passes more options to the command behind it.
#
#   make demo                                       train on digits, simulate, build a bitstream
#   make train DATA=FILE [BOARD=NAME] [MODEL=FILE]
#   make sim [DATA=FILE], make synth, make flash    on MODEL, else on the last model that make trained
#   make test, make test-full
#   make bench DATA=FOLDER

PYTHON ?= python3
BOARD ?= icebreaker
# Recipes read these from the environment, so that names with spaces or quotes stay whole.
export BOARD DATA MODEL
export PATH := $(CURDIR)/.venv/bin:$(PATH):$(CURDIR)/.venv/verilator/bin

BIN := .venv/bin
ALNHDL := $(BIN)/python -m alnhdl
LAST := build/last-model
THE_MODEL := "$${MODEL:-$$(cat $(LAST))}"
DEMO_LUTS := 600

.PHONY: demo train train-demo some-model sim synth flash lint test test-full bench clean
.NOTPARALLEL:

demo: train-demo
	@.ci/install simulator || true
	$(ALNHDL) eval $(THE_MODEL) build/digits-test.npz
	$(ALNHDL) sim $(THE_MODEL) build/digits-test.npz
	$(ALNHDL) synth $(THE_MODEL) --board "$$BOARD" -o build

ifeq ($(DATA),)
train: train-demo
else
train: .venv/has-base
	@mkdir -p build
	@name=$$(basename "$$DATA"); model=$${MODEL:-build/$${name%%.*}.aln}; \
	$(ALNHDL) train "$$DATA" -o "$$model" --board "$$BOARD" $(ARGS) && printf '%s\n' "$$model" > $(LAST)
endif

train-demo: .venv/has-base
	$(BIN)/python examples/digits.py build
	$(ALNHDL) train build/digits-train.npz -o "$${MODEL:-build/digits.aln}" --board "$$BOARD" --luts $(DEMO_LUTS)
	@printf '%s\n' "$${MODEL:-build/digits.aln}" > $(LAST)

some-model: .venv/has-base
	@test -n "$$MODEL" || test -f $(LAST) || $(MAKE) --no-print-directory train-demo

sim: some-model
	@.ci/install simulator || true
	$(ALNHDL) sim $(THE_MODEL) $${DATA:+"$$DATA"} $(ARGS)

synth: some-model
	$(ALNHDL) synth $(THE_MODEL) --board "$$BOARD" -o build $(ARGS)

flash: some-model
	$(ALNHDL) flash $(THE_MODEL) --board "$$BOARD" $(ARGS)

lint: .venv/has-test
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/lint-imports

test: lint
	@.ci/install simulator compiler
	$(BIN)/python -m pytest -n auto --dist worksteal -m "not full" $(ARGS)

test-full: lint .venv/has-test-full
	@.ci/install simulator compiler browser icestorm verilator
	$(BIN)/python -m pytest -n auto --dist worksteal $(ARGS)

bench: .venv/has-bench
	@test -n "$$DATA" || { echo "Name the folder of data sets: make bench DATA=FOLDER" >&2; exit 2; }
	@.ci/install simulator
	$(BIN)/python benchmarks/accuracy.py --data "$$DATA" $(ARGS)

clean:
	rm -rf build dist .*_cache .hypothesis

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("alnhdl needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/has-base: pyproject.toml | $(BIN)/pip
	@echo "Installing alnhdl and its toolchain in .venv. This takes a minute or two."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	@echo "Installing alnhdl with its $* tools in .venv. This takes a minute or two."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch .venv/has-base $@

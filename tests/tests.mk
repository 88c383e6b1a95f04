# The tests and the linters. docs/architecture.md says when to run which.

SUPPORT := $(wildcard tests/support/*.c)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
GPU_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/gpu/*.c))
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(filter-out $(LEFT_OUT),$(wildcard tests/programs/*.c)))
TEST_PLUGINS := $(patsubst %.c,$(BUILD)/%.so,$(wildcard tests/plugins/*.c))
FUZZERS := $(patsubst %.c,$(BUILD)/fuzz/%,$(wildcard tests/fuzz/*.c))

.PHONY: check unit test test-gpu test-sanitizers fuzz endurance lint format reference

# These use every core, unless -j says otherwise.
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += $(if $(filter check unit test% fuzz lint,$(MAKECMDGOALS)),-j$(shell nproc))
endif

$(BUILD)/libsupport.a: $(call objects,$(SUPPORT))

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.c.o $(BUILD)/libsupport.a $(BUILD)/libaortc.a
	@mkdir -p $(@D)
	@$(LINK) -lcmocka $(CUDA_LIBRARIES) $(LIBRARIES) $(ARAVIS_LIBRARIES)

$(BUILD)/tests/fuzz/%: $(BUILD)/obj/tests/fuzz/%.c.o $(BUILD)/libaortc.a
	@mkdir -p $(@D)
	@$(LINK) $(LIBRARIES) $(ARAVIS_LIBRARIES)

$(BUILD)/tests/plugins/%.so: tests/plugins/%.c $(BUILD)/flags
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) -fPIC -shared -MMD -MP -o $@ $<

# The demo fails unless its closed loop improves the Strehl.
check: $(BUILD)/aortc unit
	scripts/check-includes
	@scripts/demo $< >$(BUILD)/demo.log 2>&1 || { cat $(BUILD)/demo.log; exit 1; }
	@grep '^Strehl' $(BUILD)/demo.log

unit: $(UNIT_TESTS:$(BUILD)/tests/%=%)
unit/%: $(BUILD)/tests/unit/% $(TEST_PLUGINS) FORCE
	@$< >$<.log 2>&1 || { cat $<.log; exit 1; }
	@echo "  UNIT  $*: $$(grep -acF '[       OK ]' $<.log) passed"
	@sed -n 's/^\[  SKIPPED \] \([^0-9]\)/  SKIP  $*: \1/p' $<.log | sort -u

test test-gpu: export AORTC_BUILD = $(abspath $(BUILD))
test: $(BUILD)/aortc unit $(GPU_TESTS) $(TEST_PROGRAMS) $(TEST_PLUGINS)
	$(PYTHON) -m pytest -n $(shell nproc) --maxprocesses 4 --dist worksteal -m 'not gpu$(if $(SANITIZE), and not slow)'

test-gpu: $(BUILD)/aortc $(GPU_TESTS) $(TEST_PROGRAMS) $(TEST_PLUGINS)
	@scripts/test-gpu $(BUILD) $(PYTHON)

# OpenBLAS's threads wait for each other in a way that TSan cannot see.
test-sanitizers:
	$(MAKE) test CUDA=0 CFLAGS='-O2 -g' BUILD=$(BUILD)/asan SANITIZE=address,undefined
	OPENBLAS_NUM_THREADS=1 $(MAKE) test CUDA=0 CFLAGS='-O2 -g' BUILD=$(BUILD)/tsan SANITIZE=thread

fuzz:
	@$(MAKE) --no-print-directory $(FUZZERS) CUDA=0 CC=clang BUILD=$(BUILD)/fuzz LDFLAGS=-fsanitize=fuzzer \
		CFLAGS='-O1 -g -fsanitize=fuzzer-no-link' SANITIZE=address,undefined
	@scripts/fuzz $(BUILD)/fuzz $(PYTHON) $(FUZZ_JOBS)

endurance: $(BUILD)/aortc
	$(PYTHON) tests/system/endurance.py $<

ALL_FOLDERS := $(sort $(FOLDERS) $(ARAVIS_FOLDERS) kernels/cuda $(wildcard tests/* tests/compat/*/plugins examples/*))
FORMATTED := $(wildcard $(foreach ending,c h cu cuh,$(ALL_FOLDERS:=/*.$(ending))))
TIDIED := $(filter %.c,$(SOURCES)) $(filter-out $(LEFT_OUT),$(wildcard tools/main.c tests/*/*.c))
TIDIED += $(wildcard examples/plugins/*.c tests/compat/*/plugins/*.c)
MILK_FLAGS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags ImageStreamIO 2>/dev/null))
TIDIED += $(if $(and $(filter lint,$(MAKECMDGOALS)),$(MILK_FLAGS)),$(wildcard examples/milk/*.c))
tidy/examples/% tidy/tests/compat/%: LANGUAGE += -Icamera -Imirror $(MILK_FLAGS)

lint: $(TIDIED:%=tidy/%)
	clang-format --dry-run --Werror $(FORMATTED)
	scripts/check-includes
	shellcheck .ci/run scripts/* $(addprefix packaging/,install deb manual postinst prerm completion.bash)
	NODE_PATH=/usr/share/nodejs eslint --format unix tools/web/page
	tsc --project tools/web/page
	$(VENV_BIN)ruff check .
	$(VENV_BIN)ruff format --check .
	$(VENV_BIN)mypy

tidy/%: FORCE
	@echo "  TIDY  $*"
	@found=$$(clang-tidy --quiet $* -- $(LANGUAGE) $(CUDA_INCLUDE) $(ARAVIS_FLAGS) 2>&1) || { echo "$$found"; exit 1; }

format:
	clang-format -i $(FORMATTED)
	$(VENV_BIN)ruff format .

reference: $(BUILD)/tests/unit/test_reference
	$< --write

# The tests and the linters. docs/design/architecture.md says when to run which.

# TSan spends no time on tests of arithmetic, of files and of clients that have one thread.
# test_calibrate_closed and test_supervisor take the service's side of calibrating and tuning.
ifeq ($(SANITIZE),thread)
NOT_RUN := $(patsubst %,tests/unit/test_%.c,basis byte_order divergence estimate_% guard_random \
	light linalg model optical_gain reconstruct recording resident seeing sim_physics stability \
	tomography tuning vibrations) \
	$(patsubst %,tests/system/test_%.py,array_formats arrays bench_sensors calibrate calibrate_mirror \
	calibrate_noise calibrate_refused calibrate_restart calibrate_sets check compat control convert \
	demo describe epics init later_formats laws optics python_devices python_frames python_package \
	setup spots spots_files spots_live spots_pupils spots_real spots_refused spots_single spots_warm \
	top tune)
# Nor on the pixels that the simulator draws within one thread, or on the reference's arithmetic.
$(call objects,bench/oracle.c $(patsubst %,sim/%.c,atmosphere noise pupil scene science sensor surface)): SANITIZER :=
endif

SUPPORT := $(wildcard tests/support/*.c)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(filter-out $(NOT_RUN),$(wildcard tests/unit/*.c)))
GPU_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/gpu/*.c))
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(filter-out $(LEFT_OUT),$(wildcard tests/programs/*.c)))
TEST_PLUGINS := $(patsubst %.c,$(BUILD)/%.so,$(filter-out $(LEFT_OUT),$(wildcard tests/plugins/*.c)))
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))

.PHONY: check unit test test-programs test-gpu test-sanitizers instrumented fuzzers fuzz endurance \
	lint lint-c lint-shell lint-page lint-python format reference site

# These use every core, unless -j says otherwise.
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += $(if $(filter check unit test% fuzz lint,$(MAKECMDGOALS)),-j$(shell nproc))
endif

$(BUILD)/libsupport.a: $(call objects,$(SUPPORT))

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.c.o $(BUILD)/libsupport.a $(BUILD)/libaortc.a
	@mkdir -p $(@D)
	@$(LINK) -lcmocka $(CUDA_LIBRARIES) $(LIBRARIES) $(ARAVIS_LIBRARIES)

$(BUILD)/tests/programs/array_copy: | $(BUILD)/tests/programs/aortc-reader
$(BUILD)/tests/%/aortc-reader: | $(BUILD)/aortc
	@mkdir -p $(@D)
	@ln -sf ../../aortc-reader $@

$(BUILD)/libservice.a: $(call objects,$(filter-out bench/% tools/%,$(SOURCES)))
$(BUILD)/tests/fuzz/%: $(BUILD)/obj/tests/fuzz/%.c.o $(BUILD)/libservice.a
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
test-programs: $(BUILD)/aortc $(UNIT_TESTS) $(if $(SANITIZE),,$(GPU_TESTS)) $(TEST_PROGRAMS) $(TEST_PLUGINS)

# The system tests mostly wait, so there are more workers than cores.
WORKERS ?= 4
# OpenBLAS's idle threads spin for 2^N cycles. Its own 26 costs the short tests a fifth of their time.
test: export OPENBLAS_THREAD_TIMEOUT ?= 12
# Or every worker of every run would compile the tests anew.
test: export PYTHONDONTWRITEBYTECODE =
test: test-programs unit
	$(PYTHON) -m pytest -n $(WORKERS) --dist worksteal -m 'not gpu$(if $(SANITIZE), and not slow)' \
		$(addprefix --ignore=,$(filter %.py,$(NOT_RUN)))

test-gpu: $(BUILD)/aortc $(GPU_TESTS) $(TEST_PROGRAMS) $(TEST_PLUGINS)
	@scripts/test-gpu $(BUILD) $(PYTHON)

# Warnings are left to the plain build, since sanitizers provoke false ones.
SANITIZED := --no-print-directory CUDA=0 WERROR= CFLAGS='-O1 -g1'
ASAN := $(SANITIZED) BUILD=$(BUILD)/asan SANITIZE=address,undefined
TSAN := $(SANITIZED) BUILD=$(BUILD)/tsan SANITIZE=thread
LIBFUZZER := --no-print-directory CUDA=0 CC=clang CFLAGS='-O1 -g1 -fsanitize=fuzzer-no-link' \
	LDFLAGS=-fsanitize=fuzzer BUILD=$(BUILD)/fuzz SANITIZE=address,undefined

# All that test-sanitizers and fuzz will run, for building ahead.
instrumented:
	@$(MAKE) $(ASAN) test-programs
	@$(MAKE) $(TSAN) test-programs
	@$(MAKE) $(LIBFUZZER) fuzzers

# OpenBLAS's threads wait for each other in a way that TSan cannot see. TSan would sleep for a
# second at each exit.
test-sanitizers:
	$(MAKE) $(ASAN) test
	OPENBLAS_NUM_THREADS=1 TSAN_OPTIONS="atexit_sleep_ms=0 $$TSAN_OPTIONS" $(MAKE) $(TSAN) test

fuzzers: $(FUZZERS)
fuzz:
	@$(MAKE) $(LIBFUZZER) fuzzers
	@scripts/fuzz $(BUILD)/fuzz $(PYTHON) $(FUZZ_JOBS)

endurance: $(BUILD)/aortc
	$(PYTHON) tests/system/endurance.py $<

ALL_FOLDERS := $(sort $(FOLDERS) $(ARAVIS_FOLDERS) base/files/readers kernels/cuda kernels/cuda/solver $(wildcard tests/* tests/compat/*/plugins examples/*))
FORMATTED := $(wildcard $(foreach ending,c h cu cuh,$(ALL_FOLDERS:=/*.$(ending))))
TIDIED := $(filter %.c,$(SOURCES)) $(filter-out $(LEFT_OUT),$(wildcard tools/main.c tests/*/*.c))
TIDIED += $(if $(filter 1,$(READERS)),$(READER_SOURCES))
TIDIED += $(wildcard examples/plugins/*.c tests/compat/*/plugins/*.c)
MILK_FLAGS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags ImageStreamIO 2>/dev/null))
TIDIED += $(if $(and $(filter lint,$(MAKECMDGOALS)),$(MILK_FLAGS)),$(wildcard examples/milk/*.c))
tidy/examples/% tidy/tests/compat/%: LANGUAGE += -Icamera -Imirror $(MILK_FLAGS)

lint: lint-c lint-shell lint-page lint-python site $(TIDIED:%=tidy/%)
lint-c:
	clang-format --dry-run --Werror $(FORMATTED)
	scripts/check-includes
lint-shell:
	shellcheck .ci/run scripts/* $(addprefix packaging/,install deb manual postinst prerm completion.bash)
lint-page:
	NODE_PATH=/usr/share/nodejs eslint --format unix tools/web/page
	tsc --project tools/web/page
lint-python:
	$(VENV_BIN)ruff check .
	$(VENV_BIN)ruff format --check .
	$(VENV_BIN)mypy

# The analyser's steps in one function. Its own default, 225000, takes three times as long.
TIDY_STEPS ?= 75000
tidy/%: FORCE
	@echo "  TIDY  $*"
	@found=$$(clang-tidy --quiet $* -- $(LANGUAGE) $(CUDA_INCLUDE) $(ARAVIS_FLAGS) \
		-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_STEPS) 2>&1) || { echo "$$found"; exit 1; }

format:
	clang-format -i $(FORMATTED)
	$(VENV_BIN)ruff format .

reference: $(BUILD)/aortc $(BUILD)/tests/programs/key_table
	AORTC_BUILD=$(abspath $(BUILD)) $(PYTHON) tests/system/manual.py

# The manual with search. What it links to is copied too, so that no link needs rewriting.
site:
	@rm -rf $(BUILD)/site-source && mkdir -p $(BUILD)/site-source
	@cp -r --parents README.md CHANGELOG.md LICENSE docs examples config/examples \
		camera/aortc_camera.h mirror/aortc_mirror.h $(BUILD)/site-source
	SITE_SOURCE=$(abspath $(BUILD))/site-source mkdocs build -d $(abspath $(BUILD))/site
	@echo "To read it: python3 -m http.server -b 127.0.0.1 -d $(BUILD)/site"

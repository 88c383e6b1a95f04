# make [setup] [all | demo | test | test-gpu | test-sanitizers | fuzz | endurance | lint | format |
#               reference | install | uninstall | deb | clean]
#   PREFIX=, DESTDIR=   where to install
#   CUDA=0          leave the CUDA engines out (the default where there is no nvcc)
#   CUDA_ARCHS=90   compile for these GPU generations alone
#   ARAVIS=0        leave GigE Vision cameras out (the default where pkg-config finds no Aravis)
#   KEEP=1          the demo stays, and serves the dashboard
#   BUILD=folder    build somewhere else
#   SANITIZE=...    build with -fsanitize=...
#   FUZZ_SECONDS=N  fuzz each job this long, rather than briefly; FUZZ_JOBS picks some

BUILD ?= build
NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
CUDA ?= $(if $(NVCC),1,0)
ARAVIS ?= $(if $(or $(filter setup,$(MAKECMDGOALS)),$(shell pkg-config --modversion aravis-0.8 2>/dev/null)),1,0)
VENV_BIN = $(if $(wildcard .venv/bin/python),.venv/bin/)
PYTHON ?= $(VENV_BIN)python3

CFLAGS ?= -O3 -g
LANGUAGE := -std=c11 -D_GNU_SOURCE -DAORTC_CUDA=$(CUDA) -I.
# Another compiler's new warning stops the tests, but not a user's build.
WERROR := $(if $(CI)$(filter test%,$(MAKECMDGOALS)),-Werror)
WARNINGS := -Wall -Wextra $(WERROR) -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
SANITIZER := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
# Whatever `setup` may yet install is looked for late, by a recipe.
CURSES = $(shell $(CC) -E -include curses.h -x c /dev/null >/dev/null 2>&1 && echo -lncursesw)
LIBRARIES = -Wl,--as-needed -liniparser -lcfitsio -lz -ljansson -llapacke -lopenblas -lmicrohttpd \
	-lhwloc -licuuc -lkissfft-float $(CURSES) -lpng -lm -ldl -lrt

FOLDERS := config camera mirror kernels kernels/cpu sim rtc bench tools \
	$(patsubst %/,%,$(wildcard base/*/ ao/*/ rtc/*/ rtc/*/*/)) \
	$(addprefix tools/,calibrate convert monitor spots top tune web)
ifeq ($(CUDA),1)
FOLDERS += kernels/cuda
include kernels/cuda/cuda.mk
endif
include camera/aravis/aravis.mk

objects = $(patsubst %,$(BUILD)/obj/%.o,$(1))
SOURCES := $(filter-out tools/main.c,$(wildcard $(FOLDERS:=/*.c) $(FOLDERS:=/*.cu)))
SUPPORT := $(wildcard tests/support/*.c)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
GPU_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/gpu/*.c))
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(filter-out $(LEFT_OUT),$(wildcard tests/programs/*.c)))
TEST_PLUGINS := $(patsubst %.c,$(BUILD)/%.so,$(wildcard tests/plugins/*.c))
FUZZERS := $(patsubst %.c,$(BUILD)/fuzz/%,$(wildcard tests/fuzz/*.c))
LINK = $(CC) -pthread $(SANITIZER) $(LDFLAGS) -o $@ $^

.PHONY: all setup demo test test-gpu test-sanitizers fuzz endurance lint format reference clean FORCE
.DEFAULT_GOAL := all
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/aortc

# The demo needs no Python, so `make setup demo` does not wait for it.
setup:
	@scripts/setup build $(if $(filter-out setup demo all install deb,$(MAKECMDGOALS))$(filter 1,$(words $(MAKECMDGOALS))),test)

# Everything compiled depends on this file, so new flags rebuild it, and it waits for `setup`.
FLAGS = $(CC) $(LANGUAGE) $(CPPFLAGS) $(CFLAGS) $(SANITIZER) $(NVCCFLAGS) ARAVIS=$(ARAVIS)
$(BUILD)/flags: FORCE | $(filter setup,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	@echo '$(FLAGS)' | cmp -s - $@ || echo '$(FLAGS)' >$@

$(BUILD)/obj/%.c.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	@echo "  CC    $<"
	@$(CC) $(LANGUAGE) $(CUDA_INCLUDE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZER) -pthread \
		$(ARAVIS_FLAGS) -MMD -MP -c -o $@ $<

$(call objects,tools/web/assets.c): $(wildcard tools/web/page/*)

$(BUILD)/libaortc.a: $(call objects,$(SOURCES))
$(BUILD)/libsupport.a: $(call objects,$(SUPPORT))
$(BUILD)/%.a:
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/aortc: $(call objects,tools/main.c) $(BUILD)/libaortc.a
	@echo "  LINK  $@"
	@$(LINK) $(CUDA_LIBRARIES) $(LIBRARIES) $(ARAVIS_LIBRARIES)

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.c.o $(BUILD)/libsupport.a $(BUILD)/libaortc.a
	@mkdir -p $(@D)
	@$(LINK) -lcmocka $(CUDA_LIBRARIES) $(LIBRARIES) $(ARAVIS_LIBRARIES)

$(BUILD)/tests/fuzz/%: $(BUILD)/obj/tests/fuzz/%.c.o $(BUILD)/libaortc.a
	@mkdir -p $(@D)
	@$(LINK) $(LIBRARIES) $(ARAVIS_LIBRARIES)

$(BUILD)/tests/plugins/%.so: tests/plugins/%.c $(BUILD)/flags
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) -fPIC -shared -MMD -MP -o $@ $<

demo: $(BUILD)/aortc
	@scripts/demo $(BUILD)/aortc $(if $(filter-out 0,$(KEEP)),--keep)

test test-gpu: export AORTC_BUILD = $(abspath $(BUILD))
test: $(BUILD)/aortc $(UNIT_TESTS) $(GPU_TESTS) $(TEST_PROGRAMS) $(TEST_PLUGINS)
	@failed=0; for test in $(UNIT_TESTS); do $$test || failed=1; done; exit $$failed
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
TIDIED := $(filter %.c,$(SOURCES)) $(filter-out $(LEFT_OUT) tests/milk/%,$(wildcard tools/main.c tests/*/*.c))
TIDIED += $(wildcard examples/plugins/*.c tests/compat/*/plugins/*.c)
MILK_FLAGS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags ImageStreamIO 2>/dev/null))
TIDIED += $(if $(and $(filter lint,$(MAKECMDGOALS)),$(MILK_FLAGS)),$(wildcard */milk/*.c))
tidy/examples/% tidy/tests/compat/% tidy/tests/milk/%: LANGUAGE += -Icamera -Imirror $(MILK_FLAGS)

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

include packaging/install.mk

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d $(BUILD)/obj/*/*/*/*.d $(BUILD)/tests/plugins/*.d)

# make [setup] [all | demo | check | test | test-gpu | test-sanitizers | fuzz | endurance | lint |
#               format | reference | site | install | uninstall | deb | clean]
#   PREFIX=, DESTDIR=   where to install
#   CUDA=0          leave the CUDA engines out (the default where there is no nvcc)
#   CUDA_ARCHS=90   compile for these GPU generations alone
#   ARAVIS=0        leave GigE Vision, USB3 Vision and GenTL out (the default without Aravis)
#   READERS=0       leave MATLAB, HDF5 and picture files out (the default without their libraries)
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
WERROR := $(if $(CI)$(filter check test% unit%,$(MAKECMDGOALS)),-Werror)
WARNINGS := -Wall -Wextra $(WERROR) -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
SANITIZER := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
# Whatever `setup` may yet install is looked for late, by a recipe.
CURSES = $(shell $(CC) -E -include curses.h -x c /dev/null >/dev/null 2>&1 && echo -lncursesw)
LIBRARIES = -Wl,--as-needed -liniparser -lcfitsio -lz -ljansson -llapacke -lopenblas -lmicrohttpd \
	-lhwloc -licuuc -lkissfft-float $(CURSES) -lpng -lm -ldl -lrt

FOLDERS := config camera mirror kernels kernels/cpu sim rtc bench bench/outside tools \
	$(patsubst %/,%,$(wildcard base/*/ ao/*/ rtc/*/ rtc/*/*/)) \
	$(addprefix tools/,calibrate convert monitor record report spots top tune web)
ifeq ($(CUDA),1)
FOLDERS += kernels/cuda kernels/cuda/solver
include kernels/cuda/cuda.mk
endif
include camera/aravis/aravis.mk

objects = $(patsubst %,$(BUILD)/obj/%.o,$(1))
SOURCES := $(filter-out tools/main.c,$(wildcard $(FOLDERS:=/*.c) $(FOLDERS:=/*.cu)))
LINK = $(CC) -pthread $(SANITIZER) $(LDFLAGS) -o $@ $^

.PHONY: all setup demo clean FORCE
.DEFAULT_GOAL := all
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/aortc

include base/files/readers/readers.mk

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
$(BUILD)/%.a:
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/aortc: $(call objects,tools/main.c) $(BUILD)/libaortc.a
	@echo "  LINK  $@"
	@$(LINK) $(CUDA_LIBRARIES) $(LIBRARIES) $(ARAVIS_LIBRARIES)
	$(READER_NOTE)

demo: $(BUILD)/aortc
	@scripts/demo $(BUILD)/aortc $(if $(filter-out 0,$(KEEP)),--keep)

include tests/tests.mk
include packaging/install.mk

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d $(BUILD)/obj/*/*/*/*.d $(BUILD)/tests/plugins/*.d)

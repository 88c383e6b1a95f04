# Plugins for milk's streams. They must be compiled against the ImageStreamIO that the lab's other
# programs use, and again whenever that changes. Copy this folder, then `make`.
CFLAGS ?= -O2 -g -Wall -Wextra

ifeq ($(shell pkg-config --exists ImageStreamIO aortc && echo yes),)
$(error pkg-config must find ImageStreamIO and aortc; add their folders to PKG_CONFIG_PATH)
endif

all: milk_camera.so milk_mirror.so

milk_%.so: %.c stream.c stream.h
	$(CC) $(CFLAGS) $$(pkg-config --cflags aortc ImageStreamIO) -shared -fPIC -Wl,-Bsymbolic -o $@ $< stream.c \
		$$(pkg-config --libs ImageStreamIO) -Wl,-rpath,$$(pkg-config --variable=libdir ImageStreamIO)

.PHONY: all

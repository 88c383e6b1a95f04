# Copy this folder, then `make` and `make check`. It needs an installed aortc.
CFLAGS ?= -O2 -g -Wall -Wextra

all: camera.so mirror.so

%.so: %.c
	$(CC) $(CFLAGS) $$(pkg-config --cflags aortc) -shared -fPIC -Wl,-Bsymbolic -o $@ $<

check: all
	aortc check-driver bench.ini --move

.PHONY: all check

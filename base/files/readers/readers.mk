# aortc-reader, which has the libraries of MATLAB, HDF5, .npz, TIFF, PNG, BMP and PGM files.
# pkg-config is asked late, since `make setup` may yet install it.

READER_PACKAGES := matio hdf5 libzip libtiff-4 libpng gdk-pixbuf-2.0
READER_SOURCES := $(wildcard base/files/readers/*.c)
READERS ?= $(if $(filter setup,$(MAKECMDGOALS)),1,$(shell pkg-config --exists $(READER_PACKAGES) 2>/dev/null && \
	$(CC) -E -include netpbm/pam.h -x c /dev/null >/dev/null 2>&1 && echo 1))

$(READER_SOURCES:%=$(BUILD)/obj/%.o) $(READER_SOURCES:%=tidy/%): ARAVIS_FLAGS = \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(READER_PACKAGES)))

$(BUILD)/aortc-reader: $(READER_SOURCES:%=$(BUILD)/obj/%.o) $(BUILD)/libaortc.a
	@echo "  LINK  $@"
	@$(LINK) -Wl,--as-needed $(shell pkg-config --libs $(READER_PACKAGES)) -lnetpbm -lm

# Programs look for it beside themselves.
ifeq ($(READERS),1)
$(BUILD)/aortc: | $(BUILD)/aortc-reader
else
READER_NOTE := @echo "  NOTE  built without aortc-reader, so MATLAB, HDF5, .npz, TIFF, PNG, BMP and PGM" \
	"files are refused; \`make setup all\` adds it"
endif

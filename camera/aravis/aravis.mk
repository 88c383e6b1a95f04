# The Aravis part of the build. pkg-config is asked late, since `make setup` may yet install it.

ARAVIS_FOLDERS := camera/aravis camera/genicam camera/gentl bench/gige
ARAVIS_PROGRAMS := tests/programs/gige_camera.c

ifeq ($(ARAVIS),1)
FOLDERS += $(ARAVIS_FOLDERS)
ARAVIS_LIBRARIES = $(or $(shell pkg-config --libs aravis-0.8),$(error ARAVIS=1 needs pkg-config, \
	libaravis-dev and libusb-1.0-0-dev: run `make setup`, or build with ARAVIS=0))
ARAVIS_USERS := camera/genicam.c bench/gige.c $(ARAVIS_FOLDERS:=/%.c) $(ARAVIS_PROGRAMS)
$(ARAVIS_USERS:%=$(BUILD)/obj/%.o) $(ARAVIS_USERS:%=tidy/%): ARAVIS_FLAGS = -DAORTC_ARAVIS=1 \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags aravis-0.8))
else
LEFT_OUT := $(ARAVIS_PROGRAMS) tests/plugins/usb_bus.c
endif

# Installing, and the Debian package.

PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^.define AORTC_VERSION "\(.*\)"/\1/p' base/core/common.h)

.PHONY: install uninstall deb

# Whole or not at all, since two installs may run at once.
$(BUILD)/aortc.1: $(BUILD)/aortc packaging/manual
	@packaging/manual $< >$@.$$$$ && mv $@.$$$$ $@

# The places go by the environment, so that blanks and quotes in them stay text.
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)
install: $(BUILD)/aortc $(BUILD)/aortc.1
	@packaging/install install $(BUILD) $(VERSION)

uninstall:
	@packaging/install uninstall

deb: $(BUILD)/aortc $(BUILD)/aortc.1
	@packaging/deb $(BUILD) $(VERSION)

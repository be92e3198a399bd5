# SPDX-License-Identifier: GPL-2.0-or-later
# Builds $(OUT)/pmcsample.ko against the kernel headers in $(KDIR):
#
#	make -C kmod KDIR=/lib/modules/$(uname -r)/build OUT=/tmp/pmcsample
#
# Other variables (W=1, C=2, CC, ARCH...) pass through to kbuild. Before Linux
# 6.13 kbuild writes beside the sources, so it is given a tree of links to them.

KDIR ?= /lib/modules/$(shell uname -r)/build
OUT ?= ../build/kmod

out := $(abspath $(OUT))
sources := Kbuild minimum.mk $(wildcard *.[ch] x86/*.[ch] arm64/*.[ch] probes/*.c)
links := $(addprefix $(out)/,$(sources))

ifeq ($(out),$(CURDIR))
$(error OUT must not be the source folder)
endif

# BTF needs the kernel's own vmlinux, which header packages lack.
kbuild = $(MAKE) -C $(KDIR) M=$(out) CONFIG_DEBUG_INFO_BTF_MODULES=

release_header := $(KDIR)/include/generated/utsrelease.h
ifeq ($(wildcard $(release_header)),)
obstacle := there are no kernel headers in $(KDIR); install them, or set KDIR
else
KERNEL := $(shell cut -d '"' -f 2 $(release_header))
include minimum.mk
endif

.PHONY: modules obstacle clean
modules:
	$(if $(obstacle),$(error $(obstacle)))
	@mkdir -p $(sort $(dir $(links)))
	@for file in $(sources); do ln -sf $(CURDIR)/$$file $(out)/$$file; done
	@ln -sfn $(abspath ../include) $(out)/include
	+$(kbuild) modules

obstacle:
	@echo "$(obstacle)"

clean:
	+test ! -f $(out)/Kbuild || $(kbuild) clean
	rm -f $(links) $(out)/include

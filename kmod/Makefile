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
sources := Kbuild $(wildcard *.[ch] x86/*.[ch] arm64/*.[ch] probes/*.c)
links := $(addprefix $(out)/,$(sources))

ifeq ($(out),$(CURDIR))
$(error OUT must not be the source folder)
endif

# BTF needs the kernel's own vmlinux, which header packages lack.
kbuild = $(MAKE) -C $(KDIR) M=$(out) CONFIG_DEBUG_INFO_BTF_MODULES=

.PHONY: modules clean
modules:
	@test -f $(KDIR)/Makefile || \
		{ echo "no kernel headers in $(KDIR): install them or set KDIR" >&2; exit 1; }
	@mkdir -p $(sort $(dir $(links)))
	@for file in $(sources); do ln -sf $(CURDIR)/$$file $(out)/$$file; done
	@ln -sfn $(abspath ../include) $(out)/include
	+$(kbuild) modules

clean:
	+test ! -f $(out)/Kbuild || $(kbuild) clean
	rm -f $(links) $(out)/include

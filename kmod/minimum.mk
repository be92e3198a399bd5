# SPDX-License-Identifier: GPL-2.0-or-later
# Sets $(obstacle) if the release $(KERNEL) is too old. dkms.conf has the same limit.
ifneq ($(shell printf '%s\n' 6.1 $(KERNEL) | sort -V | head -n 1),6.1)
obstacle := the module needs Linux 6.1 or later, and this is $(KERNEL); use the perf source there
endif

// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/hrtimer.h>

const void *const probe = hrtimer_setup;

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef PMCS_BITS_H
#define PMCS_BITS_H

#include <linux/bitops.h>

/* Visits the set bits of a u64 value, lowest first. The value is evaluated once. */
#define pmcs_for_each_bit(bit, value) \
	for (u64 left_ = (value); left_ && ((bit) = __ffs64(left_), true); left_ &= left_ - 1)

#endif /* PMCS_BITS_H */

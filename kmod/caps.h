/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef PMCS_CAPS_H
#define PMCS_CAPS_H

#include <pmcsample/abi.h>

/* Tries every backend. No session may exist. */
void pmcs_caps_probe(struct pmcs_caps *caps);

#endif /* PMCS_CAPS_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef PMCS_LINK_H
#define PMCS_LINK_H

#include <linux/types.h>

/*
 * Does the kernel's function at this pc have no frame record just now, so that its
 * caller is known only to the link register? False if in doubt. Safe in an NMI.
 */
bool pmcs_link_holds_caller(unsigned long pc);

#endif /* PMCS_LINK_H */

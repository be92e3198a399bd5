/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef PMCS_X86_PROBE_H
#define PMCS_X86_PROBE_H

#include <pmcsample/abi.h>

/*
 * Proves on the calling CPU that a counter advances and that its NMI arrives.
 * The counters must be reserved, and CPU hotplug held off. May sleep.
 */
enum pmcs_reason pmcs_probe_overflow(void);

#endif /* PMCS_X86_PROBE_H */

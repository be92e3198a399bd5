/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef PMCS_DEVICE_H
#define PMCS_DEVICE_H

int pmcs_device_init(void);
void pmcs_device_exit(void);

#endif /* PMCS_DEVICE_H */

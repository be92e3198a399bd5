/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives older kernels the newest one's names. Kbuild derives probed.h from probes/. */
#ifndef PMCS_COMPAT_H
#define PMCS_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/mm.h>

#include "probed.h"

#ifndef HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifndef HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, unsigned long flags)
{
	vma->vm_flags |= flags;
}
#endif

#ifdef CONFIG_X86
#include <asm/msr.h>
#include <asm/processor.h>
#ifdef HAVE_CPUID_API
#include <asm/cpuid/api.h>
#endif

#ifndef HAVE_WRMSRQ_SAFE
#define rdmsrq rdmsrl
#define wrmsrq wrmsrl
#define native_wrmsrq native_wrmsrl
#define rdmsrq_safe rdmsrl_safe
#define wrmsrq_safe wrmsrl_safe
#endif
#endif /* CONFIG_X86 */

#endif /* PMCS_COMPAT_H */

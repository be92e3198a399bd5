/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an architecture supplies. Everything outside its folder is portable. */
#ifndef PMCS_ARCH_H
#define PMCS_ARCH_H

#include <asm/ptrace.h>
#include <pmcsample/abi.h>

/* Fills in the PMU, the clock rate and the core types. Needs the session lock. */
void pmcs_arch_describe(struct pmcs_caps *caps);

/* Is firmware seen to be counting on some CPU? Needs the session lock. */
bool pmcs_arch_firmware_counts(void);

/* Of the CPU that the caller is bound to. */
enum pmcs_core_type pmcs_arch_core_type(void);

/* The rate of get_cycles(); 0 if unknown. */
u32 pmcs_arch_cycles_khz(void);

/* The bits that a raw event encoding may set. */
u64 pmcs_arch_select_mask(void);

/* PMCS_ARCH_GENERAL_BYTES at the start of a struct pt_regs are general registers. */
#ifdef CONFIG_X86_64
#define PMCS_ARCH_GENERAL_BYTES offsetof(struct pt_regs, orig_ax)
/* Real flags have the fixed bit. Some kernels make up a PEBS sample's without it, or IF. */
#define pmcs_arch_irqs_were_off(regs) \
	(((regs)->flags & (X86_EFLAGS_FIXED | X86_EFLAGS_IF)) == X86_EFLAGS_FIXED)
#elif defined(CONFIG_ARM64)
#define PMCS_ARCH_GENERAL_BYTES offsetof(struct pt_regs, sp)
#define pmcs_arch_irqs_were_off(regs) (!interrupts_enabled(regs))
#else
#error "pmcsample.ko supports x86-64 and arm64 only"
#endif

#endif /* PMCS_ARCH_H */

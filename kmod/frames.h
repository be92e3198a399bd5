/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an architecture supplies for call stacks. All but the first is safe in an NMI. */
#ifndef PMCS_FRAMES_H
#define PMCS_FRAMES_H

#include <linux/timex.h>
#include <linux/uaccess.h>
#include <asm/irq_regs.h>
#include <asm/ptrace.h>
#include <pmcsample/stacks.h>

/* Before the first walk; not in an interrupt. */
void pmcs_arch_prepare_frames(void);

/* Writes at most `room` frames (not 0) of the interrupted kernel, and returns how many. */
u32 pmcs_arch_kernel_frames(struct pt_regs *regs, u64 *frames, u32 room, enum pmcs_stack_end *end);

/* In a hard interrupt or an NMI, the registers of what it interrupted; NULL if they cannot be found. */
#ifdef CONFIG_X86_64
struct pt_regs *pmcs_arch_interrupted_registers(void);
#else
#define pmcs_arch_interrupted_registers() get_irq_regs()
#endif

/*
 * The current thread's registers in user mode: all, or only the pc, stack pointer, frame
 * pointer and any link register. Sets no other value[].
 * Returns false if they are not to be had. Given those of user mode, it serves any thread.
 */
bool pmcs_arch_user_registers(struct pt_regs *regs, bool all, struct pmcs_registers *user);

/* Where the current thread keeps its own data. It may be out of date. */
unsigned long pmcs_arch_thread_pointer(void);

/* The same for another thread, as of when it last left a CPU. */
#ifdef CONFIG_X86_64
#define pmcs_arch_saved_thread_pointer(task) READ_ONCE((task)->thread.fsbase)
#else
#define pmcs_arch_saved_thread_pointer(task) READ_ONCE((task)->thread.uw.tp_value)
#endif

/* Pages nothing in, and returns false on a fault. */
#ifdef CONFIG_X86_64
#define pmcs_arch_copy_user(to, address, bytes) \
	(!copy_from_user_nmi(to, u64_to_user_ptr(address), bytes))
#else
bool pmcs_arch_copy_user(void *to, u64 address, u32 bytes);
#endif

/* get_cycles(), once the loads before it have completed. */
#ifdef CONFIG_X86_64
#define pmcs_arch_ordered_cycles() rdtsc_ordered()
#else
#define pmcs_arch_ordered_cycles() ({ dsb(ld); get_cycles(); })
#endif

#endif /* PMCS_FRAMES_H */

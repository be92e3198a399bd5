// SPDX-License-Identifier: GPL-2.0-or-later
// What QEMU calls while a guest runs. pmclab/hooks.py says where.
#pragma once

// A spare bit of hflags, and so part of each translation block's key: code is translated with
// counting only while this CPU has something to count.
#define HF_PMU_MASK (1U << 29)
// Another, for tracing. It is never set without the first.
#define HF_PMU_TRACE_MASK (1U << 30)

void pmu_attach(CPUX86State* env);
void pmu_cpuid(CPUX86State* env, uint32_t* eax, uint32_t* ebx, uint32_t* ecx, uint32_t* edx);

// Runs the current RDMSR or WRMSR and returns true, if the register is the PMU's.
bool pmu_msr(CPUX86State* env, bool write, uintptr_t host_pc);

// The current instruction of a block with these flags was abandoned, and did not retire.
void pmu_abandon(CPUX86State* env, uint32_t block_flags);

void pmu_halt(CPUX86State* env);
void pmu_nmi_entry(CPUX86State* env);
void pmu_iret(CPUX86State* env);
void pmu_before_interrupt(CPUX86State* env);

// Control has passed to env->eip: by an interrupt or exception, or by the current instruction.
void pmu_interrupted(CPUX86State* env, uint64_t from);
void pmu_far_branch(CPUX86State* env);

// Access the local APIC's register at 16 * index and return true, if it is one of AMD's extended ones.
bool pmu_apic_read(CPUX86State* env, unsigned index, uint32_t* value);
bool pmu_apic_write(CPUX86State* env, unsigned index, uint32_t value);

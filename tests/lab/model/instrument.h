// SPDX-License-Identifier: GPL-2.0-or-later
// What QEMU's x86 translator calls while it translates an instruction.
#pragma once

#include "branch_kind.h"

// The instruction is at eip + past_eip: QEMU does not update its register for each one.
void pmu_gen_begin(uint32_t block_flags, bool starts_block, uint64_t pc, TCGv eip, int64_t past_eip);
void pmu_gen_load(TCGv address);
void pmu_gen_store(TCGv address);
void pmu_gen_divide(void);

// One of these ends each path through the instruction. Distances are from its first byte.
void pmu_gen_end(void);
void pmu_gen_jump_to(BranchKind kind, TCGv target);
void pmu_gen_jump_by(BranchKind kind, int64_t distance);
void pmu_gen_fall_through(void);
void pmu_gen_repeat(void);

#define PMU_DISTANCE(s, displacement) ((s)->pc - (s)->base.pc_next + (displacement))

// The translator touches memory in some seventy places, all through these functions.
#define PMU_LOADS(function, value, address, ...) \
  (pmu_gen_load(address), function(value, address, __VA_ARGS__))
#define PMU_STORES(function, value, address, ...) \
  (pmu_gen_store(address), function(value, address, __VA_ARGS__))
#define PMU_UPDATES(function, value, address, ...) \
  (pmu_gen_load(address), PMU_STORES(function, value, address, __VA_ARGS__))

#define tcg_gen_qemu_ld_i32(...) PMU_LOADS(tcg_gen_qemu_ld_i32, __VA_ARGS__)
#define tcg_gen_qemu_ld_i64(...) PMU_LOADS(tcg_gen_qemu_ld_i64, __VA_ARGS__)
#define tcg_gen_qemu_st_i32(...) PMU_STORES(tcg_gen_qemu_st_i32, __VA_ARGS__)
#define tcg_gen_qemu_st_i64(...) PMU_STORES(tcg_gen_qemu_st_i64, __VA_ARGS__)
#define tcg_gen_atomic_add_fetch_i64(...) PMU_UPDATES(tcg_gen_atomic_add_fetch_i64, __VA_ARGS__)
#define tcg_gen_atomic_and_fetch_i64(...) PMU_UPDATES(tcg_gen_atomic_and_fetch_i64, __VA_ARGS__)
#define tcg_gen_atomic_or_fetch_i64(...) PMU_UPDATES(tcg_gen_atomic_or_fetch_i64, __VA_ARGS__)
#define tcg_gen_atomic_xor_fetch_i64(...) PMU_UPDATES(tcg_gen_atomic_xor_fetch_i64, __VA_ARGS__)
#define tcg_gen_atomic_fetch_add_i64(...) PMU_UPDATES(tcg_gen_atomic_fetch_add_i64, __VA_ARGS__)
#define tcg_gen_atomic_fetch_and_i64(...) PMU_UPDATES(tcg_gen_atomic_fetch_and_i64, __VA_ARGS__)
#define tcg_gen_atomic_fetch_or_i64(...) PMU_UPDATES(tcg_gen_atomic_fetch_or_i64, __VA_ARGS__)
#define tcg_gen_atomic_fetch_xor_i64(...) PMU_UPDATES(tcg_gen_atomic_fetch_xor_i64, __VA_ARGS__)
#define tcg_gen_atomic_xchg_i64(...) PMU_UPDATES(tcg_gen_atomic_xchg_i64, __VA_ARGS__)
#define tcg_gen_atomic_cmpxchg_i64(...) PMU_UPDATES(tcg_gen_atomic_cmpxchg_i64, __VA_ARGS__)

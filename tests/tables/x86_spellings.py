# SPDX-License-Identifier: GPL-2.0-or-later
"""What the kernel's tables call each of our events.

Of an event's spellings, the first that a table has is the one that counts. `A|B` joins unit masks.
`A>=1` sets the counter mask, and `A>=width` sets it to the issue slots of a cycle.
"""


def joined(event: str, *masks: str) -> str:
    return "|".join(f"{event}.{mask}" for mask in masks)


def retired(mask: str) -> list[str]:
    return [f"MEM_INST_RETIRED.{mask}", f"MEM_UOPS_RETIRED.{mask}"]


PORTABLE = {
    "cycles": ["CPU_CLK_UNHALTED.THREAD_P", "ls_not_halted_cyc"],
    "ref-cycles": ["CPU_CLK_UNHALTED.REF_TSC", "ls_not_halted_p0_cyc.p0_freq_cyc"],
    "instructions": ["INST_RETIRED.ANY_P", "ex_ret_instr"],
    "branches": ["BR_INST_RETIRED.ALL_BRANCHES", "ex_ret_brn"],
    "branch-misses": ["BR_MISP_RETIRED.ALL_BRANCHES", "ex_ret_brn_misp"],
    "loads": [*retired("ALL_LOADS"), "ls_dispatch.ld_dispatch"],
    "stores": [*retired("ALL_STORES"), "ls_dispatch.store_dispatch"],
    "locked-ops": [
        *retired("LOCK_LOADS"), "ls_locks.all",
        joined("ls_locks", "bus_lock", "non_spec_lock", "spec_lock_lo_spec", "spec_lock_hi_spec"),
        "ls_locks.bus_lock"],
    "misaligned-access": [*retired("SPLIT_LOADS"), "ls_misal_loads.ma64", "ls_misal_accesses"],
    "dcache-access": ["MEM_INST_RETIRED.ANY", "MEM_UOPS_RETIRED.ALL", "ls_dc_accesses", "ls_dispatch.all",
                      "all_data_cache_accesses"],
    "dcache-miss": ["L1D.REPLACEMENT", "MEM_LOAD_UOPS_RETIRED.L1_MISS", "l2_request_g1.all_dc",
                    "l2_cache_accesses_from_dc_misses"],
    "icache-access": ["ICACHE.ACCESSES", joined("ICACHE", "HIT", "MISSES"),
                      joined("ICACHE_64B", "IFTAG_HIT", "IFTAG_MISS"),
                      "ic_tag_hit_miss.all_instruction_cache_accesses", "ic_fw32"],
    "icache-miss": ["ICACHE.MISSES", "ICACHE_64B.IFTAG_MISS", "L2_RQSTS.ALL_CODE_RD",
                    "l2_request_g1.cacheable_ic_read"],
    "llc-access": ["LONGEST_LAT_CACHE.REFERENCE", "l2_request_g1.all",
                   joined("l2_request_g1", "all_no_prefetch", "prefetch_l2_cmd", "l2_hw_pf")],
    "llc-miss": ["LONGEST_LAT_CACHE.MISS", "l2_cache_req_stat.ic_dc_miss_in_l2"],
    "dtlb-miss": ["DTLB_LOAD_MISSES.WALK_COMPLETED", "ls_l1_d_tlb_miss.all_l2_miss", "l2_dtlb_misses"],
    "itlb-miss": ["ITLB_MISSES.WALK_COMPLETED",
                  joined("bp_l1_tlb_miss_l2_tlb_miss", "if4k", "if2m", "if1g", "coalesced_4k"),
                  "l2_itlb_misses"],
    "frontend-stall": ["IDQ_BUBBLES.STARVATION_CYCLES", "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE",
                       "TOPDOWN_FE_BOUND.ALL_P>=width", "TOPDOWN_FE_BOUND.ALL>=width", "de_op_queue_empty",
                       "de_dis_uop_queue_empty_di0", "ic_fetch_stall.ic_stall_dq_empty"],
    "backend-stall": ["CYCLE_ACTIVITY.STALLS_TOTAL", "CYCLE_ACTIVITY.CYCLES_NO_EXECUTE",
                      "TOPDOWN_BE_BOUND.ALL_P>=width", "TOPDOWN_BE_BOUND.ALL>=width",
                      "de_no_dispatch_per_slot.backend_stalls>=width",
                      "ic_fetch_stall.ic_stall_back_pressure"],
    "barrier-stall": ["BE_STALLS.SCOREBOARD", "RESOURCE_STALLS.SCOREBOARD", "PARTIAL_RAT_STALLS.SCOREBOARD",
                      "SERIALIZATION.NON_C01_MS_SCB>=1"],
    "fp-ops": [joined("FP_ARITH_OPS_RETIRED", "SCALAR", "VECTOR"),
               joined("FP_ARITH_INST_RETIRED", "SCALAR", "VECTOR"), "FP_FLOPS_RETIRED.ALL",
               "fp_ret_sse_avx_ops.all"],
    "int-ops": ["de_dis_ops_from_decoder.any_integer_dispatch",
                "de_dis_ops_from_decoder.disp_op_type.any_integer_dispatch",
                "de_dis_cops_from_decoder.disp_op_type.any_integer_dispatch"],
    "issued-ops": ["UOPS_ISSUED.ANY", "de_src_op_disp.all", "uops_dispatched"],
}

PRECISE = PORTABLE | {
    "branches": ["BR_INST_RETIRED.ALL_BRANCHES_PEBS", "BR_INST_RETIRED.ALL_BRANCHES"],
    "branch-misses": ["BR_MISP_RETIRED.ALL_BRANCHES_PEBS", "BR_MISP_RETIRED.ALL_BRANCHES"],
    "dcache-miss": ["MEM_LOAD_RETIRED.L1_MISS", "MEM_LOAD_UOPS_RETIRED.L1_MISS"],
    "llc-miss": ["MEM_LOAD_RETIRED.L3_MISS", "MEM_LOAD_UOPS_RETIRED.L3_MISS"],
    "mem-loads": ["MEM_TRANS_RETIRED.LOAD_LATENCY_GT_4", "MEM_UOPS_RETIRED.LOAD_LATENCY_GT_4"],
}

# The tables leave these out, or have only some of their unit masks. tests/unit/events holds them to libpfm4.
NOT_IN_TABLES = {
    ("amdzen1", "locked-ops"),
    ("icelake", "llc-access"),
    ("rocketlake", "llc-access"),
    ("tigerlake", "llc-access"),
}

// SPDX-License-Identifier: GPL-2.0-or-later
// What translated code calls. QEMU includes this several times, with different macros.
DEF_HELPER_1(pmu_budget_spent, void, env)
DEF_HELPER_1(pmu_rdpmc, void, env)
DEF_HELPER_FLAGS_3(pmu_fetch, TCG_CALL_NO_RWG, void, env, i32, tl)
DEF_HELPER_FLAGS_2(pmu_retire, TCG_CALL_NO_RWG, void, env, i32)
DEF_HELPER_2(confirm_breakpoint, void, env, tl)

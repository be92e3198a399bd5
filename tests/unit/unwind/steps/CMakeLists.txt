# SPDX-License-Identifier: GPL-2.0-or-later
# The step is compiled for one machine at a time.
pmc_unit_test(steps_x86 base)
target_compile_definitions(steps_x86_test PRIVATE PMCS_UNWIND_MACHINE=PMCS_X86_MACHINE)
pmc_unit_test(steps_arm64 base)
target_compile_definitions(steps_arm64_test PRIVATE PMCS_UNWIND_MACHINE=PMCS_ARM64_MACHINE)

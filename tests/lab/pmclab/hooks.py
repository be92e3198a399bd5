# SPDX-License-Identifier: GPL-2.0-or-later
"""Where QEMU 7.2 calls the model: each hook is an edit to one of its files."""

from dataclasses import dataclass

from .errors import LabError


@dataclass(frozen=True)
class Hook:
    anchor: str
    replacement: str  # In which @ stands for the anchor.
    matches: int = 1

    def apply(self, text: str) -> str:
        if text.count(self.anchor) != self.matches:
            raise LabError(f"QEMU's source has changed around {self.anchor!r}: update {__file__}")
        return text.replace(self.anchor, self.replacement.replace("@", self.anchor))


def _jump_by(kind: str) -> str:
    return f"pmu_gen_jump_by(BRANCH_{kind}, PMU_DISTANCE(s, diff));\n"


INCLUDE = Hook('#include "cpu.h"\n', '@#include "pmu/hooks.h"\n')

HOOKS = {
    "target/i386/cpu.h": [
        Hook("    struct {} end_reset_fields;\n",
             "@    void *pmu_model;\n    int64_t pmu_inline[32];\n"),
    ],
    "target/i386/helper.h": [
        Hook("DEF_HELPER_1(rdtsc, void, env)\n", '@#include "pmu/helpers.h"\n'),
    ],
    "target/i386/meson.build": [Hook("subdir('tcg')\n", "@subdir('pmu')\n")],
    "target/i386/tcg/translate.c": [
        Hook('#include "helper-tcg.h"\n', '@#include "pmu/instrument.h"\n'),
        Hook("    if (disas_insn(dc, cpu)) {\n",
             "pmu_gen_begin(dc->flags, dc->base.num_insns == 1, dc->base.pc_next, cpu_eip,\n"
             "dc->base.pc_next - dc->pc_save);\n@pmu_gen_end();\n"),
        Hook("        case 6: /* div */\n", "@pmu_gen_divide();\n"),
        Hook("        case 7: /* idiv */\n", "@pmu_gen_divide();\n"),
        # Every near call, return and jump, after its memory accesses.
        Hook("gen_push_v(s, eip_next_tl(s));\n            gen_op_jmp_v(s, s->T0);\n",
             "@pmu_gen_jump_to(BRANCH_INDIRECT_CALL, s->T0);\n"),
        Hook("            }\n            gen_op_jmp_v(s, s->T0);\n",
             "@pmu_gen_jump_to(BRANCH_INDIRECT_JUMP, s->T0);\n"),
        Hook("zero-extending load.  */\n        gen_op_jmp_v(s, s->T0);\n",
             "@pmu_gen_jump_to(BRANCH_RETURN, s->T0);\n", 2),
        Hook("gen_push_v(s, eip_next_tl(s));\n            gen_bnd_jmp(s);\n", "@" + _jump_by("CALL")),
        Hook("gen_bnd_jmp(s);\n            gen_jmp_rel(s, dflag, diff, 0);\n", _jump_by("JUMP") + "@"),
        Hook("/* jmp Jb */\n        {\n            int diff = (int8_t)insn_get(env, s, MO_8);\n",
             "@" + _jump_by("JUMP")),
        # Both ways out of Jcc, and of LOOP and JRCXZ.
        Hook("    gen_jcc1(s, b, l1);\n", "@pmu_gen_fall_through();\n"),
        Hook("    gen_jmp_rel(s, s->dflag, diff, 0);\n", _jump_by("CONDITIONAL") + "@"),
        Hook("gen_set_label(l2);\n            gen_jmp_rel_csize(s, 0, 1);\n\n"
             "            gen_set_label(l1);\n",
             "gen_set_label(l2);\npmu_gen_fall_through();\ngen_jmp_rel_csize(s, 0, 1);\n"
             "gen_set_label(l1);\n" + _jump_by("CONDITIONAL")),
        # A round of a REP instruction may leave the loop once its accesses are done.
        Hook("    fn(s, ot);\n", "@pmu_gen_end();\n", 2),
        Hook("    gen_jmp_rel_csize(s, -cur_insn_len(s), 0);\n", "pmu_gen_repeat();\n@", 2),
        Hook("gen_helper_rdpmc(cpu_env);\n        s->base.is_jmp = DISAS_NORETURN;",
             "gen_helper_pmu_rdpmc(cpu_env);"),
        # QEMU's own bug: these helpers read stale flags, which an interrupt right after them would keep.
        Hook("        case 1: /* CMPXCHG8, CMPXCHG16 */\n", "@gen_update_cc_op(s);\n"),
        Hook("    case 0xcc: /* int3 */\n", "@gen_helper_confirm_breakpoint(cpu_env, eip_next_tl(s));\n"),
    ],
    "target/i386/tcg/tcg-cpu.c": [
        INCLUDE,
        Hook("    uint64_t new_pc;\n", "@pmu_abandon(env, tb->flags);\n"),
    ],
    "target/i386/tcg/misc_helper.c": [
        INCLUDE,
        Hook("    env->regs[R_EAX] = eax;\n", "pmu_cpuid(env, &eax, &ebx, &ecx, &edx);\n@"),
    ],
    "target/i386/tcg/seg_helper.c": [
        INCLUDE,
        Hook("        helper_ret_protected(env, shift, 1, 0, GETPC());\n",
             "@pmu_far_branch(env);\npmu_iret(env);\n"),
        Hook("            do_interrupt64(env, intno, is_int, error_code, next_eip, is_hw);\n",
             "pmu_before_interrupt(env);\nuint64_t from = env->eip;\n@pmu_interrupted(env, from);\n"),
        # The end of SYSRET in long mode.
        Hook("    } else {\n        env->eflags |= IF_MASK;\n", "pmu_far_branch(env);\n@"),
    ],
    "target/i386/tcg/sysemu/tcg-cpu.c": [
        INCLUDE,
        Hook("    X86CPU *cpu = X86_CPU(cs);\n", "@pmu_attach(&cpu->env);\n"),
    ],
    "target/i386/tcg/sysemu/misc_helper.c": [
        INCLUDE,
        Hook("SVM_EXIT_MSR, 0, GETPC());\n", "@if (pmu_msr(env, false, GETPC())) return;\n"),
        Hook("SVM_EXIT_MSR, 1, GETPC());\n", "@if (pmu_msr(env, true, GETPC())) return;\n"),
        Hook("    cs->halted = 1;\n", "pmu_halt(env);\n@"),
    ],
    "target/i386/tcg/sysemu/seg_helper.c": [
        INCLUDE,
        Hook("        env->hflags2 |= HF2_NMI_MASK;\n", "@pmu_nmi_entry(env);\n"),
        Hook("            env->eip = env->cstar;\n        }\n", "@pmu_far_branch(env);\n"),
    ],
    "hw/intc/apic.c": [
        Hook('#include "trace.h"\n', '@#include "target/i386/pmu/hooks.h"\n'),
        Hook("    index = (addr >> 4) & 0xff;\n    switch(index) {\n",
             "if (pmu_apic_read(&s->cpu->env, (addr >> 4) & 0xff, &val)) return val;\n@"),
        Hook("    trace_apic_mem_writel(addr, val);\n",
             "@if (pmu_apic_write(&s->cpu->env, index, val)) return;\n"),
    ],
    # A TSC of exactly 1 GHz needs no calibration, which a busy host would spoil.
    "hw/i386/x86.c": [
        Hook("return cpus_get_elapsed_ticks();", "return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);"),
    ],
    # Translated code calls the model very often. Within 2 GiB of the program, such calls are direct.
    "tcg/region.c": [
        Hook("buf = mmap(NULL, size, prot, flags, -1, 0);",
             "buf = mmap((void *)(1UL << 30), size, prot, flags, -1, 0);"),
    ],
    # Under -icount the CPUs take turns. One that spins on another must not use up a whole turn
    # until the next timer, or Linux 6.1 never gets its second CPU going.
    "accel/tcg/tcg-accel-ops-icount.c": [
        Hook("cpu->icount_budget = icount_get_limit();",
             "cpu->icount_budget = MIN(icount_get_limit(), 20000);"),
    ],
}

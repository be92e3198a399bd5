# SPDX-License-Identifier: GPL-2.0-or-later
"""Top-down's events against the kernel's tables, and its formulas against perf's."""

import json
import random

import pytest
from arm64_tables import make_sysfs, read_table
from perf_formulas import evaluate
from pmclab import new_perf
from pmu_events import folder_of, read_entries
from x86_tables import AMD, INTEL, expected_select, read_tables

X86_FAMILIES = {"Skylake": "skylake", "Sunny Cove": "sunny-cove", "Golden Cove": "golden-cove",
                "Lion Cove": "lion-cove", "Gracemont": "gracemont", "Crestmont": "crestmont",
                "Skymont": "skymont", "Darkmont": "darkmont", "Zen 4": "zen4", "Zen 5": "zen5"}
TMA = {"retiring": "tma_retiring", "frontend-bound": "tma_frontend_bound",
       "bad-speculation": "tma_bad_speculation", "backend-bound": "tma_backend_bound"}
TMA_LEVEL2 = {"heavy-operations": "tma_heavy_operations", "light-operations": "tma_light_operations",
              "fetch-latency": "tma_fetch_latency", "fetch-bandwidth": "tma_fetch_bandwidth",
              "mispredicts": "tma_branch_mispredicts", "machine-clears": "tma_machine_clears",
              "memory-bound": "tma_memory_bound", "core-bound": "tma_core_bound"}
LEVEL1 = {part: part.replace("-", "_") for part in TMA}
PIPELINE = LEVEL1 | {
    "smt-contention": "smt_contention",
    "heavy-operations": "retiring_microcode", "light-operations": "retiring_fastpath",
    "fetch-latency": "frontend_bound_latency", "fetch-bandwidth": "frontend_bound_bandwidth",
    "mispredicts": "bad_speculation_mispredicts", "machine-clears": "bad_speculation_pipeline_restarts",
    "memory-bound": "backend_bound_memory", "core-bound": "backend_bound_cpu"}
PORTABLE = {
    "cycles": ["CPU_CLK_UNHALTED.THREAD", "CPU_CLK_UNHALTED.CORE", "ls_not_halted_cyc", "cpu_cycles"],
    "instructions": ["INST_RETIRED.ANY"],
    "branch-misses": ["BR_MISP_RETIRED.ALL_BRANCHES", "ex_ret_brn_misp"],
    "dcache-miss": [],
}
# Counts for each cycle and slot of its width, such that no share is below 0 or above its parent.
PLAUSIBLE = {
    "retired": .3, "issued": .36, "dispatched": .36, "speculated": .36, "frontend": .25, "backend": .3,
    "bad-speculation": .2, "stalled": .62, "sibling": .14, "slots": 1, "fused": .02, "microcode": .02,
    "mispredicts": .001, "fetch-latency": .1, "memory": .1, "heavy": .05, "dropped": .005, "decoded": .2,
    "first-decoder": .05, "first-decoder-cycles": .04,
}
PLAUSIBLE_IN_CYCLES = {"stalls": .4, "backend-stalls": .4, "memory-stalls": .2, "load-stalls": .2,
                       "crystal": .01, "alone": .005}


def test_each_x86_design_has_its_family_with_the_codes_of_the_table(ask, cores):
    faults, seen = {}, set()
    for cpu, table in cores:
        for smt in (0, 1):
            design = ask("x86", *cpu, table.core_type, smt).strip(" ()")
            family = ask("topdown")
            expected = X86_FAMILIES.get(design)
            assert (family and family["name"]) == ("skylake-smt" if smt and design == "Skylake" else expected)
            for name, term in (family or {"terms": {}})["terms"].items():
                seen.add(family["name"])
                theirs, _ = expected_select(table, [name])
                if term["code"] != theirs:
                    faults[f"{table.name} {name}"] = f"{term['code']:#x}, not {theirs and hex(theirs)}"
    assert not faults, json.dumps(faults, indent=2)
    assert seen == {*X86_FAMILIES.values(), "skylake-smt"}


def choose_neoverse(ask, folder, identity, table, revision=0x100000):
    sysfs = make_sysfs(folder, identity, table)
    midr = sysfs / "devices/system/cpu/cpu0/regs/identification/midr_el1"
    midr.write_text(f"{int(midr.read_text(), 16) | revision:#018x}\n")
    ask("arm64", sysfs)
    return ask("topdown")


def test_each_neoverse_has_the_codes_of_its_table(linux, ask, arm64_tables, tmp_path):
    families = {}
    for design, identity in ask("arm64-designs").items():
        table = read_table(linux, arm64_tables[identity]) if identity in arm64_tables else {}
        if family := choose_neoverse(ask, tmp_path / design, identity, table):
            families[design] = family["name"]
            assert {name: term["code"] for name, term in family["terms"].items()} == {
                name: int(table[name]["EventCode"], 16) for name in family["terms"]}
    assert families == {f"Neoverse-{name}": f"neoverse-{name[:2].lower()}"
                        for name in ("V1", "N2", "V2", "N3", "V3", "V3AE")}


def compare(ask, family, width, formulas, names, constants=lambda counts: {}, scale=1, **more):
    """Both sides get the same made-up counts, a hundred times."""
    chance = random.Random(23)
    for _ in range(100):
        counts = {"cycles": 1e9, "instructions": width * .25e9, "branch-misses": 3e6, "dcache-miss": 0}
        for term in family["terms"].values():
            name = term["event"].split(".")[-1]
            usual = PLAUSIBLE[name] * width if name in PLAUSIBLE else PLAUSIBLE_IN_CYCLES.get(name, .01)
            counts[term["event"]] = 1e9 * usual * chance.uniform(.97, 1.03)
        theirs = {name: counts[term["event"]] for name, term in family["terms"].items()}
        theirs |= {name: counts[ours] for ours, spellings in PORTABLE.items() for name in spellings}
        theirs = {name.lower(): value for name, value in (theirs | constants(theirs)).items()}
        shares = ask("shares", *(word for pair in counts.items() for word in pair))
        for part, metric in names.items():
            expected = evaluate(metric, formulas, lambda name: theirs[name.lower()], **more) / scale
            assert 0 < expected < 1, metric
            assert shares[part] == pytest.approx(expected, abs=1e-9), metric


def printed_formulas(cpuid):
    return {entry["MetricName"]: entry["MetricExpr"] for entry in new_perf.formulas(cpuid)}


@pytest.mark.parametrize("smt", [0, 1])
def test_skylakes_formulas_are_those_that_perf_prints(ask, smt):
    """With SMT, perf halves the recoveries of both threads. They are taken to have as many each."""
    def constants(counts):
        return {"#SMT_on": smt, "#core_wide": 1 - smt,
                "INT_MISC.RECOVERY_CYCLES_ANY": 2 * counts["INT_MISC.RECOVERY_CYCLES"]}

    ask("x86", INTEL, 6, 0x5e, 0, smt)
    compare(ask, ask("topdown"), 3 if smt else 4, printed_formulas("GenuineIntel-6-5E-3"), TMA | TMA_LEVEL2,
            constants)


@pytest.mark.parametrize("family, model, width", [(0x19, 0x11, 6), (0x1a, 0x02, 8)], ids=["zen4", "zen5"])
def test_zens_formulas_are_those_that_perf_prints(ask, family, model, width):
    formulas = printed_formulas(f"{AMD}-{family}-{model:X}-1")
    # Zen 5's table spells level 2 with one more word.
    spelt = {name.replace("_by_", "_").replace("_from_", "_"): name for name in formulas}
    ask("x86", AMD, family, model, 0)
    compare(ask, ask("topdown"), width, formulas, {part: spelt[name] for part, name in PIPELINE.items()})


@pytest.mark.parametrize("table, model, core_type, width",
                         [("alderlake", 0x97, 1, 5), ("sierraforest", 0xaf, 0, 6), ("lunarlake", 0xbd, 1, 8)])
def test_the_formulas_of_e_cores_are_the_kernels(linux, ask, table, model, core_type, width):
    def constants(counts):
        return {name.removesuffix("_P"): value for name, value in counts.items()}

    [formulas] = [each.metrics for each in read_tables(linux, table) if each.core_type == core_type]
    ask("x86", INTEL, 6, model, core_type)
    names = TMA | {"fetch-latency": "tma_ifetch_latency", "mispredicts": "tma_branch_mispredicts"}
    compare(ask, ask("topdown"), width, formulas, names, constants)


@pytest.mark.parametrize("table, model, width, level2", [
    ("icelake", 0x7e, 5, TMA_LEVEL2), ("sapphirerapids", 0x8f, 6, {}), ("lunarlake", 0xbd, 8, {})])
def test_the_formulas_of_later_big_cores_are_the_kernels(linux, ask, table, model, width, level2):
    """Those read a register of shares, whose fields count what the terms do."""
    def constants(counts):
        slots, retired = counts["TOPDOWN.SLOTS_P"], counts["UOPS_RETIRED.SLOTS"]
        frontend = counts.get("IDQ_BUBBLES.CORE") or counts["IDQ_UOPS_NOT_DELIVERED.CORE"]
        backend = counts["TOPDOWN.BACKEND_BOUND_SLOTS"]
        return {"TOPDOWN.SLOTS": slots, "topdown-retiring": retired, "topdown-fe-bound": frontend,
                "topdown-be-bound": backend, "topdown-bad-spec": slots - retired - frontend - backend}

    [formulas] = [each.metrics for each in read_tables(linux, table) if each.core_type == 0]
    ask("x86", INTEL, 6, model, 0)
    compare(ask, ask("topdown"), width, formulas, TMA | level2, constants)


@pytest.mark.parametrize("identity, revision, width", [
    (0x41d40, 0, 8), (0x41d49, 0x000002, 5), (0x41d49, 0x000003, 5), (0x41d49, 0x100000, 5), (0x41d4f, 0, 8),
    (0x41d8e, 0, 5), (0x41d83, 0, 10)], ids=["v1", "n2-r0p2", "n2-r0p3", "n2-r1p0", "v2", "n3", "v3"])
def test_neoverse_formulas_are_the_kernels(linux, ask, arm64_tables, tmp_path, identity, revision, width):
    def is_at_least(midr):
        return midr >> 24 << 12 | midr >> 4 & 0xfff == identity and revision >= midr & 0xf0000f

    folder = folder_of(linux, "arm64")
    formulas = {entry.get("MetricName") or entry["ArchStdEvent"]: entry["MetricExpr"]
                for entry in read_entries(folder) + read_entries(folder / arm64_tables[identity])
                if "MetricExpr" in entry}
    family = choose_neoverse(ask, tmp_path, identity, read_table(linux, arm64_tables[identity]), revision)
    # In perf's grammar, ^ binds more closely than |, as in Python's.
    compare(ask, family, width, formulas, LEVEL1, lambda counts: {"#slots": width}, 100,
            is_at_least=is_at_least)

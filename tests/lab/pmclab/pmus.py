# SPDX-License-Identifier: GPL-2.0-or-later
"""The PMUs that the lab offers."""

from dataclasses import asdict, dataclass, replace

# QEMU runs REP MOVSB a byte at a time, so the CPUs do not advertise it as fast.
SKYLAKE = "Skylake-Client,-erms"
ALDER_LAKE = f"{SKYLAKE},model=151,level=32"
ZEN_2 = "EPYC-Rome,+svm,+npt"
ZEN_4 = f"{ZEN_2},family=25,model=17,xlevel=0x80000022"


@dataclass(frozen=True)
class Pmu:
    """The fields after `cpu` are those of the model's struct Design."""

    cpu: str
    version: int
    width: int = 48
    hybrid: bool = False
    pebs: bool = False
    smt: bool = False
    nmi_delay: int = 0
    firmware_counters: bool = False
    drops_writes: bool = False
    drops_nmis: bool = False

    def environment(self) -> dict[str, str]:
        fields = asdict(self).items()
        return {f"LAB_{name.upper()}": str(int(value)) for name, value in fields if name != "cpu"}


INTEL = Pmu(SKYLAKE, version=4)
AMD = Pmu(ZEN_2, version=1)
AMD_V2 = Pmu(ZEN_4, version=2)
SKID_CYCLES = 100

PMUS = {
    "intel": replace(INTEL, pebs=True),
    "intel-no-pebs": INTEL,
    "intel-skid": replace(INTEL, pebs=True, nmi_delay=SKID_CYCLES),
    "intel-smt": replace(INTEL, pebs=True, smt=True),
    "intel-v2": replace(INTEL, version=2),
    "intel-v6": replace(INTEL, version=6),
    "intel-hybrid": Pmu(ALDER_LAKE, version=5, hybrid=True, pebs=True),
    "intel-narrow": replace(INTEL, width=24),
    "intel-firmware": replace(INTEL, firmware_counters=True),
    "intel-drops-writes": replace(INTEL, drops_writes=True),
    "intel-drops-nmis": replace(INTEL, drops_nmis=True),
    "amd": AMD,
    "amd-legacy": replace(AMD, version=0),
    "amd-v2": AMD_V2,
    "amd-skid": replace(AMD_V2, nmi_delay=SKID_CYCLES),
    "amd-smt": replace(AMD_V2, smt=True),
    "amd-15h": replace(AMD, cpu=f"{ZEN_2},family=21,model=2"),
    "amd-late": replace(AMD, nmi_delay=2000),
    "amd-firmware": replace(AMD, firmware_counters=True),
    "amd-drops-writes": replace(AMD, drops_writes=True),
    "none": replace(INTEL, version=0),
}

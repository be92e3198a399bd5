# SPDX-License-Identifier: GPL-2.0-or-later
"""pmcsample.service under Debian's systemd. The guest has an init of its own, so this is root's user
manager, which confines a unit just as the system's does."""

from pathlib import Path

import pytest
from guest_runtimes import install_python
from language_runtimes import DEBIAN

UNIT = Path(__file__).resolve().parents[2] / "scripts/packaging/pmcsample.service"
PROGRAMS = ["/lib/systemd/systemd", "/lib/systemd/systemd-journald", "/bin/systemctl", "/bin/journalctl"]
MANAGER = "export XDG_RUNTIME_DIR=/run XDG_CONFIG_HOME=/var/lib XDG_CACHE_HOME=/var/cache\n" \
          "export SYSTEMD_UNIT_PATH=/etc/units\n"

# Its names take 40 MiB, which is more than the daemon keeps in memory.
LARGE_PROGRAM = r"""
__asm__(".text\n.macro filler\n.type " NAME "\\@, @function\n" NAME "\\@: ret\n.size " NAME "\\@, 1\n.endm\n"
        ".rept 10000\nfiller\n.endr");
__attribute__((noinline)) void needle(void) { for (volatile int i = 0; i < 20000000; i++) {} }
int main(void) { needle(); }
""".replace("NAME", '"' + "f" * 4200 + '"')


def boot_with_systemd(lab):
    guest = lab.boot(exact=True, watchdog=False)
    guest.install("shares", *map(Path, PROGRAMS))
    folder = guest.run("dirname $(which pmcd)").stdout.strip()
    guest.run("mkdir -p /run; mount -t tmpfs -o mode=755 run /run")  # Or the unit gets an empty one.
    guest.run("mkdir -p /etc/units /run/systemd/system /var/lib /var/cache /home/user")
    guest.modprobe("tcp_diag")  # A real machine loads it on demand.
    guest.write("/etc/units/pmcsample.service", UNIT.read_text().replace("@BINDIR@", folder))
    guest.write("/etc/pmcd.toml", 'events = "cycles"\nperiod = 3000000\nlisten = 9464\n')
    for target in ("default", "basic"):
        guest.write(f"/etc/units/{target}.target", "[Unit]\n")
    guest.run(MANAGER + """
        echo pmcd:x:990: >>/etc/group
        printf '%032d\\n' 1 >/etc/machine-id
        systemd-journald &
        until test -e /run/systemd/journal/stdout; do sleep 0.1; done
        systemd --user --default-standard-output=journal --log-target=journal &
        until systemctl --user is-active default.target; do sleep 0.2; done 2>&1""")
    return guest


@pytest.mark.thorough
def test_the_confined_daemon_names_all_code_reloads_and_logs(lab, tmp_path):
    large_source = tmp_path / "large.c"
    large_source.write_text(LARGE_PROGRAM)
    guest = boot_with_systemd(lab)
    guest.run("cp $(which shares) /home/user/private; chown -R user /home/user; chmod -R go= /home/user")
    python = install_python(guest, DEBIAN)
    guest.write("/app/spin.py", "import time\ndef spin():\n    sum(range(9))\n"
                                "end = time.time() + 12\nwhile time.time() < end: spin()\n")
    for module, backend in [("true", "perf"), ("insmod pmcsample.ko", "kernel")]:
        guest.run(module)
        guest.run(MANAGER + "timeout 30 systemctl --user restart pmcsample")
        status = guest.run("pmcctl status --format json").json()
        assert (status["state"], status["backend"]) == ("sampling", backend)
        guest.run("/home/user/private 20", user=True)
        guest.run(f"{python} /app/spin.py", user=True)
        guest.run("pmcctl stop")
        report = guest.run("pmcctl report --run last --by module,function --format json").json()
        rows = report["events"][0]["rows"]
        assert {("private", "sixty"), ("[python]", "spin")} <= {(row["module"], row["function"])
                                                                for row in rows}
        assert "+0x" not in next(row["function"] for row in rows if row["module"] == "[kernel]")

    guest.install_c(large_source)
    guest.run("pmcctl start; large; pmcctl stop")
    report = guest.run("pmcctl report --run last --module large --by function --format json").json()
    assert report["events"][0]["rows"][0]["function"] == "needle"

    confinement = guest.run(f"cat /proc/{status['pid']}/status").stdout
    assert "Seccomp:\t2" in confinement and "NoNewPrivs:\t1" in confinement
    assert guest.run(f"touch /proc/{status['pid']}/root/etc/new", check=False).status != 0
    assert guest.run("stat -c %G /var/lib/pmcd/store.db").stdout == "pmcd\n"

    guest.run("pmcctl start; wget -O /tmp/profile 'http://127.0.0.1:9464/debug/pprof/profile?seconds=1'")
    refused = guest.run("wget -O - http://127.0.0.1:9464/debug/pprof/profile", user=True, check=False)
    assert "403" in refused.stderr
    borrowed = guest.run("pmcctl record -a -o /tmp/p -e cycles -c 1000000 -- true")
    assert "backend msr" in borrowed.stderr

    guest.write("/etc/pmcd.toml", 'evnts = "instructions"\n')
    assert guest.run(MANAGER + "systemctl --user reload pmcsample", check=False).status != 0
    guest.write("/etc/pmcd.toml", 'events = "instructions"\nperiod = 3000000\n')
    guest.run(MANAGER + """
        until test "$(pmcctl status | grep -c ^paused)" = 0; do sleep 0.2; done
        systemctl --user reload pmcsample
        until journalctl -t pmcd -p info..info | grep 'reloaded /etc/pmcd.toml'; do sleep 0.2; done""")
    assert guest.run("pmcctl status --format json").json()["events"] == ["instructions"]
    assert "did you mean events?" in guest.run("journalctl").stdout
    guest.run(MANAGER + "systemctl --user stop pmcsample; rmmod pmcsample")

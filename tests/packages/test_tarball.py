# SPDX-License-Identifier: GPL-2.0-or-later
"""`make dist`."""

import json
import platform
import shutil
import subprocess
import tarfile
import urllib.request

import pytest
from installing import HIDE_CHECKOUT, MAIN_JOB, TOP, assert_main_job_done, in_scratch_root, run

ENTER_BARE_ROOT = """cd "$0"; for folder in proc sys dev; do mount --rbind /$folder $folder; done
    exec env -i /usr/sbin/chroot "$@" """


def unpack(tarball, folder):
    folder.mkdir()
    run("tar", "-xf", tarball, "-C", folder, "--strip-components=1")
    return folder


def test_it_is_one_small_folder_with_every_part(tarball):
    version = run(TOP / "build/bin/pmcd", "--version").split()[1]
    name = f"pmcsample-{version}-{platform.machine()}"
    assert tarball.name == f"{name}.tar.gz" and tarball.stat().st_size < 20e6
    with tarfile.open(tarball) as archive:
        members = archive.getmembers()
    assert {(member.name.split("/")[0], member.uid, member.gid) for member in members} == {(name, 0, 0)}
    paths = {member.name.partition("/")[2] for member in members}
    assert paths >= {"bin/pmcd", "bin/pmcctl", "COPYING", "lib/systemd/system/pmcsample.service",
                     f"src/pmcsample-{version}/dkms.conf", f"src/pmcsample-{version}/Kbuild"}


def test_every_library_has_its_licence(tarball, tmp_path):
    """Debian's packages list their files, and a library's licence is its package's."""
    top = unpack(tarball, tmp_path / "top")
    packages = [file.stem for file in top.glob("share/licences/*.txt")]
    covered = {path.rpartition("/")[2] for path in run("dpkg-query", "--listfiles", *packages).splitlines()}
    libraries = {file.name for file in top.glob("lib/*.so*")}
    assert len(libraries) > 10 and libraries <= covered
    assert {"libiberty.a", "json.hpp", "pbf_builder.hpp"} <= covered


@pytest.mark.parametrize("user", ["0:0", "65534:65534"])
def test_it_works_in_a_root_that_holds_nothing_else(tarball, share, user):
    for folder in ("proc", "sys", "dev", "tmp"):
        (share / folder).mkdir()
    (share / "tmp").chmod(0o1777)
    (share / "shares").unlink()
    folder = "/tmp/an odd: $name"
    unpack(tarball, share / folder[1:])
    run("cc", "-O2", "-g", "-static", "-pthread", "-D_GNU_SOURCE", "-o", share / "tmp/shares",
        TOP / "tests/workloads/shares.c")

    def pmcctl(*words):
        return run("unshare", "--mount", "sh", "-ec", ENTER_BARE_ROOT, share, f"--userspec={user}", share,
                   f"{folder}/bin/pmcctl", *words)

    if user != "0:0" and int(run("cat", "/proc/sys/kernel/perf_event_paranoid")) > 2:
        pytest.skip("needs kernel.perf_event_paranoid of 2 or less")
    pmcctl("record", "-e", "cpu-clock", "-F", 3001, "-o", "/tmp/p", "--", "/tmp/shares", 400)
    report = json.loads(pmcctl("report", "--dir", "/tmp/p", "--by", "function", "--format", "json"))
    [event] = report["events"]
    assert event["rows"][0]["function"] == "sixty" and event["stacks"]["whole_share"] > 0.9
    listing = pmcctl("annotate", "--dir", "/tmp/p", "--whole", "sixty")
    assert "ret" in listing.split() or "retq" in listing.split()
    assert "cpu-clock" in pmcctl("list")


def test_a_command_gets_our_environment_and_its_own_libraries(tarball, share):
    top = unpack(tarball, share / "top")
    record = ["env", "-i", "A=b", top / "bin/pmcctl", "record", "-e", "cpu-clock", "-o", share / "p", "--"]
    names = {line.partition("=")[0] for line in run(*record, "/usr/bin/env").splitlines()}
    assert {name for name in names if not name.startswith("PMCSAMPLE")} == {"A"}
    assert str(top) not in run(*record, "/bin/cat", "/proc/self/maps")
    assert run(*record, "/bin/sh", "-c", "cat /proc/$PPID/comm") == "pmcctl\n"


def test_its_server_can_start_a_querys_process(tarball, share):
    pmcctl = unpack(tarball, share / "top") / "bin/pmcctl"
    run(pmcctl, "record", "-e", "cpu-clock", "-o", share / "p", "--", "/bin/true")
    with subprocess.Popen([pmcctl, "serve", "-d", share / "p"], stdout=subprocess.PIPE, text=True) as server:
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            answer = json.load(direct.open(server.stdout.readline().strip() + "api/report"))
        finally:
            server.terminate()
    assert answer["runs"][0]["scope"].startswith("/bin/true")


def test_a_program_can_be_linked_to_and_says_when_it_was_copied(tarball, tmp_path):
    top = unpack(tarball, tmp_path / "top")
    (tmp_path / "link").symlink_to(top / "bin/pmcctl")
    assert run(tmp_path / "link", "--version").startswith("pmcctl ")
    copied = subprocess.run([shutil.copy(top / "bin/pmcctl", tmp_path)], capture_output=True, text=True)
    assert copied.returncode == 127 and "keep the unpacked folder whole" in copied.stderr


def test_without_the_hosts_libdebuginfod_it_says_so(tarball, share):
    unpack(tarball, share / "top")
    said = in_scratch_root(share, """
        rm /usr/lib/*/libdebuginfod*
        strip shares
        DEBUGINFOD_URLS=file:///nowhere top/bin/pmcctl record -e cpu-clock -o p -- ./shares 100 2>&1""")
    assert "no debuginfod server is asked" in said


def test_it_does_the_main_job_when_installed_as_the_manual_says(tarball, share):
    shutil.copy(tarball, share)
    in_scratch_root(share, f"""
        {HIDE_CHECKOUT}
        mkdir -p /opt/pmcsample
        tar -xf pmcsample-*.tar.gz -C /opt/pmcsample --strip-components=1
        ln -s /opt/pmcsample/bin/* /usr/local/bin
        systemd-sysusers /opt/pmcsample/lib/sysusers.d/pmcsample.conf
        systemctl enable /opt/pmcsample/lib/systemd/system/pmcsample.service
        systemd-analyze verify --man=no pmcsample.service
        {MAIN_JOB}""")
    assert_main_job_done(share)

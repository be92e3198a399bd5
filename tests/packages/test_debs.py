# SPDX-License-Identifier: GPL-2.0-or-later
"""`make deb` and `make install`."""

import shutil

from installing import HIDE_CHECKOUT, MAIN_JOB, assert_main_job_done, in_scratch_root, run


def test_lintian_finds_no_error(debs):
    packages = sorted(debs.glob("*.deb"))
    assert [package.name.split("_")[0] for package in packages] == ["pmcsample-dkms", "pmcsample"]
    run("lintian", "--no-cfg", "--fail-on", "error", *packages)


def test_no_file_is_one_of_performance_co_pilot(debs):
    paths = run("dpkg-deb", "--contents", next(debs.glob("pmcsample_*.deb")))
    assert "/lib/systemd/system/pmcsample.service" in paths and "man8/pmcd.8" in paths
    for theirs in ("pmcd.service", "man1/pmcd.1", "init.d/pmcd", "default/pmcd", "/pcp"):
        assert theirs not in paths


def test_the_package_works_and_asks_before_it_purges_history(debs, share):
    shutil.copy(next(debs.glob("pmcsample_*.deb")), share / "programs.deb")
    said = in_scratch_root(share, f"""
        {HIDE_CHECKOUT}
        dpkg --no-triggers -i programs.deb
        test -e /etc/systemd/system/multi-user.target.wants/pmcsample.service
        systemd-analyze verify --man=no pmcsample.service
        systemd-analyze security --offline=yes --threshold=50 pmcsample.service
        {MAIN_JOB}
        dpkg --no-triggers --purge pmcsample
        test -e /var/lib/pmcd/store.db
        test ! -e /etc/pmcd.toml
        dpkg --no-triggers -i programs.deb
        echo yes | DEBIAN_FRONTEND=teletype script -qec 'dpkg --no-triggers --purge pmcsample' /dev/null
        test ! -e /var/lib/pmcd""")
    assert said.count("Delete the history of profiles?") == 1
    assert_main_job_done(share)


def test_make_install_works_without_the_checkout(share):
    in_scratch_root(share, f"""
        echo 'keep = "1d"' >/etc/pmcd.toml
        make -C "$TOP" -o programs install KDIR=/none
        {HIDE_CHECKOUT}
        grep 1d /etc/pmcd.toml
        grep ExecStart=/usr/local/bin/pmcd /usr/local/lib/systemd/system/pmcsample.service
        test -s /usr/local/share/man/man1/pmcctl.1
        test -s /usr/local/include/pmcsample/marker.h
        {MAIN_JOB}""")
    assert_main_job_done(share)


def test_the_package_depends_on_the_libraries_that_are_loaded_late(debs):
    depends = run("dpkg-deb", "--field", next(debs.glob("pmcsample_*.deb")), "Depends")
    for library in ("libbinutils", "libpfm"):
        assert library in depends
    assert "debuginfod" not in depends

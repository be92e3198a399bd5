# SPDX-License-Identifier: GPL-2.0-or-later
"""The configuration file, reloading, readiness, and the group that may read."""

import grp
import os
import re
import signal
import socket

import pytest
from fleet import fetch, free_address, metrics, total
from product import NOBODY, PATIENCE, PMCD, ROOT, WORKLOADS, assert_one_line, report, run, wait_until

TWO_EVENTS = '# Ours\nevents = ["cpu-clock", "page-faults"]\nfrequency = 99\nstart = true\ncpus = "0"\n'


@pytest.fixture
def config(tmp_path):
    return tmp_path / "pmcd.toml"


@pytest.mark.parametrize("saved", [TWO_EVENTS, "\ufeff" + TWO_EVENTS.replace("\n", "\r\n").rstrip()])
def test_the_file_sets_options(config, store, start_daemon, saved):
    config.write_bytes(saved.encode())
    status = start_daemon(store, "--config", config).status()
    assert (status["state"], status["events"]) == ("sampling", ["cpu-clock", "page-faults"])
    assert status["config"] == str(config) and "CPU 0" in status["scope"]


def test_flags_replace_the_file_and_paths_start_from_its_folder(config, store, start_daemon):
    config.write_text(TWO_EVENTS + 'metrics_file = "here.prom"\n')
    status = start_daemon(store, "--config", config, "-e", "page-faults", "--start=false").status()
    assert (status["state"], status["events"]) == ("idle", ["page-faults"])
    assert (config.parent / "here.prom").exists()


def test_every_flag_is_a_key(config):
    flags = set(re.findall(r"^  (?:-\w,)?--([a-z-]+)", run(PMCD, "--help").stdout, re.MULTILINE))
    keys = flags - {"help", "version", "man-page", "completion", "config", "check"}
    assert len(keys) > 20
    for key in keys:
        config.write_text(f"{key} = 1979-05-27\n")
        assert_one_line(run(PMCD, "--check", "--config", config, status=1), f":1: {key} ")


def test_the_packaged_file_is_right_with_its_examples_switched_on(config):
    text = (ROOT / "scripts/packaging/pmcd.toml").read_text()
    (config.parent / "token").write_text("sesame")
    config.write_text(re.sub(r"^#(?=\w)", "", text, flags=re.MULTILINE).replace("/etc/pmcd.token", "token"))
    assert config.read_text().count("\nkeep = ") == 1
    run(PMCD, "--check", "--config", config)


@pytest.mark.parametrize("line, remedy", [
    ("frequncy = 99", "did you mean frequency"),
    ('backend = "kernal"', "did you mean kernel"),
    ('events = ["cycles", "dcache-mis"]', "dcache-miss"),
    ("keep = 30d", 'write keep = "30d"'),
    ('keep = "30 dais"', "keep: "),
    ("keep = 30", "write 30d for days"),
    ('keep = "6M"', "write 6months, or 6min"),
    ('keep-windows = "2"', "no unit"),
    ('keep-minutes = "3m"', "3months"),
    ("max-size = 600000", "no unit"),
    ("max-series = 2.000", "thousands"),
    ('debuginfod = "example.org"', "https://"),
    ('metrics-reader = "no such"', "no user"),
    ("frequency = 0", "choose from 1"),
    ("frequency = [1, 2]", 'write frequency = "HZ"'),
    ("start = yes", "true or false"),
    ('start = "true"', "true or false"),
    ('max-size = "1k"', "at least"),
    ('window = "2s"', "once"),
    ("[store]", "top level"),
    ("keep = \u201c30d\u201d", "plain quotes"),
    ('group = "no such"', "groupadd"),
])
def test_a_mistake_gets_its_line_and_a_remedy(config, store, line, remedy):
    config.write_text(f'# Ours\r\nwindow = "1s"\r\n{line}\r\n')
    assert_one_line(run(PMCD, "--dir", store, "--config", config, status=1), f"{config}:3: ", remedy)
    assert not store.exists()


@pytest.mark.parametrize("flag", ["--keep=30", "--keep=6M", "--keep-windows=0", "--max-size=1000000"])
def test_a_flag_that_deletes_needs_a_clear_unit(flag):
    assert_one_line(run(PMCD, "--check", "--config", "/dev/null", flag, status=2), "history depends on it")


def test_files_that_are_no_configuration(config):
    assert_one_line(run(PMCD, "--check", "--config", config, status=1), "cannot read")
    assert_one_line(run(PMCD, "--check", "--config", config.parent, status=1), "plain file")
    config.write_text(TWO_EVENTS, encoding="utf-16")
    assert_one_line(run(PMCD, "--check", "--config", config, status=1), "UTF-8")


@pytest.mark.threads
def test_sighup_reloads(config, store, start_daemon):
    config.write_text('events = "cpu-clock"\nlisten = 0\nstart = true\n')
    daemon = start_daemon(store, "--config", config)
    old, new = daemon.status()["listen"], free_address()
    config.write_text(f'events = "cpu-clock"\nlisten = "{new}"\nkeep = "1d"\n')
    daemon.send(signal.SIGHUP)
    wait_until(lambda: daemon.status()["listen"] == new)
    assert fetch(new, "/metrics").status == 200
    with pytest.raises(ConnectionError):
        fetch(old, "/metrics")

    run(WORKLOADS / "shares", 20)
    config.write_text('events = "page-faults"\nperiod = 1\n')
    daemon.send(signal.SIGHUP)
    wait_until(lambda: daemon.status()["events"] == ["page-faults"])
    assert (daemon.status()["state"], daemon.status()["listen"]) == ("sampling", None)
    daemon.ask("stop")
    # Only the reload that changed what is sampled began a new run.
    runs = [[event["name"] for event in report(store, "--run", number)["events"]] for number in "12"]
    assert runs == [["cpu-clock"], ["page-faults"]]


@pytest.mark.parametrize("wrong", ["evnts = 1", "keep = 30",
                                   'cgroup = "/no/such"\nmax-series = 0', 'listen = "{taken}"'])
def test_a_failed_reload_keeps_the_old_settings(config, store, start_daemon, wrong):
    address = free_address()
    config.write_text(f'events = "cpu-clock"\nlisten = "{address}"\nstart = true\nwindow = "100ms"\n')
    daemon = start_daemon(store, "--config", config)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config.write_text('events = "page-faults"\n' + wrong.format(taken=taken.getsockname()[1]))
        daemon.send(signal.SIGHUP)
        problem = wait_until(lambda: daemon.status()["reload_problem"])
        assert_one_line(daemon.ask("reload", status=1), problem)

    status = daemon.status()
    assert (status["events"], status["listen"], status["paused"]) == (["cpu-clock"], address, None)
    assert problem in (store / "pmcd.log").read_text()
    assert total(metrics(daemon), "pmcsample_reload_failed") == 1
    run(WORKLOADS / "shares", 50)
    wait_until(lambda: total(metrics(daemon), "pmcsample_events_total", module="shares") > 0)


def test_it_tells_the_service_manager_when_it_is_ready(open_folder, spawn, root):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(open_folder / "notify"))
        manager.settimeout(PATIENCE)

        def hear(word):
            while word not in manager.recv(1000).decode().split("\n"):
                pass

        daemon = spawn(PMCD, "--dir", open_folder / "store", "-e", "cpu-clock", "--foreground", "--start",
                       env={**os.environ, "NOTIFY_SOCKET": str(open_folder / "notify")})
        hear("READY=1")
        assert "sampling" in run("./pmcctl", "status", "--dir", "store", cwd=open_folder).stdout
        daemon.send_signal(signal.SIGHUP)
        hear("RELOADING=1")
        hear("READY=1")
        daemon.terminate()
        hear("STOPPING=1")
        assert daemon.wait(PATIENCE) == 0


def test_the_group_reads_and_only_root_controls(open_folder, start_daemon):
    store = open_folder / "store"
    start_daemon(store, "-e", "cpu-clock", "--start").ask("shutdown")
    foreign = [store / "store.db.backup", store / "reports/notes.txt"]
    for file in foreign:
        file.write_text("mine")
    daemon = start_daemon(store, "-e", "cpu-clock", "--start", "--group", "staff")
    assert [file.group() for file in foreign] == ["root", "root"]
    run(WORKLOADS / "shares", 50)
    daemon.ask("stop")

    stranger = {"cwd": open_folder, "user": NOBODY, "group": NOBODY, "extra_groups": []}
    member = {**stranger, "extra_groups": [grp.getgrnam("staff").gr_gid]}
    assert "shares" in run("./pmcctl", "report", "--dir", "store", **member).stdout
    assert "shares" in run("cat", "store/reports/latest.txt", **member).stdout
    for request in ("start", "reload", "shutdown"):
        assert_one_line(run("./pmcctl", request, "--dir", "store", status=1, **member), "root")
    run("./pmcctl", "report", "--dir", "store", status=1, **stranger)
    run("cat", "store/reports/latest.txt", status=1, **stranger)

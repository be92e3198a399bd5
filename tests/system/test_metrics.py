# SPDX-License-Identifier: GPL-2.0-or-later
"""/metrics and --metrics-file, with Debian's Prometheus, promtool and node exporter on loopback."""

import json
import os
import pwd
import shutil
import subprocess
from urllib.parse import quote

import pytest
from fleet import CLOCK, fetch, free_address, metrics, series, total
from product import NOBODY, PMCD, WORKLOADS, assert_one_line, report, run, wait_until

EVENTS = "pmcsample_events_total"


def sample_work(daemon, program=WORKLOADS / "shares"):
    daemon.ask("start")
    run(program, 100)
    daemon.ask("stop")


def stored_total(store, *flags):
    return report(store, *flags)["events"][0]["total"]


def answer_of(address, path):
    try:
        response = fetch(address, path)
    except ConnectionError:
        return None
    return response.body.decode() if response.status == 200 else None


@pytest.mark.threads
def test_metrics_equal_the_report_and_pass_promtool(tmp_path, store, start_daemon):
    odd = shutil.copy(WORKLOADS / "shares", bytes(tmp_path) + b'/a"b\\c\nd\xff')
    daemon = start_daemon(store, *CLOCK, "--listen", "0")
    assert daemon.status()["listen"].startswith("127.0.0.1:")
    sample_work(daemon)
    first = total(metrics(daemon), EVENTS, module="shares")
    sample_work(daemon, odd.decode(errors="surrogateescape"))
    sample_work(daemon)

    metrics(daemon)
    response = fetch(daemon.status()["listen"], "/metrics")
    text = response.body.decode()
    assert response.getheader("Content-Type").startswith("text/plain; version=0.0.4")
    assert run("promtool", "check", "metrics", input=text).stderr == ""
    stored = report(store)["events"][0]
    assert total(text, EVENTS, event="cpu-clock") == stored["total"]
    assert total(text, "pmcsample_samples_total") == stored["samples"]
    assert total(text, "pmcsample_active_seconds_total") == pytest.approx(stored["active_seconds"], abs=0.01)
    assert total(text, EVENTS, module="shares") == stored_total(store, "--module", "shares") > first > 0
    assert total(text, EVENTS, module='a"b\\c\\x0ad\\xff') > 0
    assert len(series(text, "pmcsample_lost_samples_total")) == 3
    assert total(text, "pmcsample_daemon_cpu_seconds_total") > 0
    assert total(text, "pmcsample_sampling") == 0


def test_a_hot_newcomer_gets_a_row_in_a_full_table(tmp_path, store, start_daemon):
    daemon = start_daemon(store, *CLOCK, "--listen", "0", "--max-series", "1", "--pid", os.getpid())
    sample_work(daemon)
    assert total(metrics(daemon), EVENTS, module="shares") > 0
    sample_work(daemon, shutil.copy(WORKLOADS / "shares", tmp_path / "newcomer"))
    text = metrics(daemon)
    assert total(text, EVENTS, module="newcomer") == stored_total(store, "--module", "newcomer") > 0
    assert len(series(text, EVENTS)) == 2
    parts = (EVENTS, "pmcsample_retired_events_total", "pmcsample_pending_events")
    assert sum(total(text, name) for name in parts) == stored_total(store)


def test_prometheus_sees_short_jobs_whole_and_sums_two_daemons(tmp_path, start_daemon, spawn):
    (tmp_path / "token").write_text("sesame\n")
    flags = (*CLOCK, "--listen", "0", "--token-file", tmp_path / "token")
    daemons = [start_daemon(tmp_path / name, *flags) for name in ("one", "two")]
    job = {"job_name": "pmcd", "scrape_interval": "200ms",
           "authorization": {"credentials_file": str(tmp_path / "token")},
           "static_configs": [{"targets": [daemon.status()["listen"] for daemon in daemons]}]}
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    address = free_address()
    spawn("prometheus", f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data",
          f"--web.listen-address={address}", stderr=subprocess.DEVNULL)

    def query(expression):
        answer = answer_of(address, "/api/v1/query?query=" + quote(expression))
        rows = json.loads(answer)["data"]["result"] if answer else []
        return float(rows[0]["value"][1]) if rows else None

    wait_until(lambda: query("count(pmcsample_info)") == 2)
    for daemon in daemons:
        sample_work(daemon)
    expected = sum(stored_total(daemon.store, "--module", "shares") for daemon in daemons)
    ours = EVENTS + '{module="shares"}'
    wait_until(lambda: query(f"count({ours} > 0)") == 2)
    assert query(f"sum(max_over_time({ours}[1h]) - min_over_time({ours}[1h]))") == expected > 0
    # The query that the manual gives. Idle daemons give 0 / 0, but only if the labels match up.
    rate = f"rate({EVENTS}[1m]) / ignoring(module, container) group_left " \
           "rate(pmcsample_active_seconds_total[1m])"
    wait_until(lambda: query(f"count(count by (instance) ({rate}))") == 2)


def test_node_exporter_serves_the_file(open_folder, store, start_daemon, spawn):
    daemon = start_daemon(store, *CLOCK, "--metrics-file", open_folder / "pmcsample.prom",
                          "--scrape-interval", "100ms", "--window", "1s")
    assert daemon.status()["listen"] is None
    sample_work(daemon)
    address = free_address()
    spawn("prometheus-node-exporter", "--collector.disable-defaults", "--collector.textfile",
          f"--collector.textfile.directory={open_folder}", f"--web.listen-address={address}",
          stderr=subprocess.DEVNULL, user=NOBODY, group=NOBODY, extra_groups=[])
    wait_until(lambda: total(answer_of(address, "/metrics") or "", EVENTS) == stored_total(store))
    text = answer_of(address, "/metrics")
    assert [sample.value for sample in series(text, "node_textfile_scrape_error")] == [0]
    assert total(text, EVENTS) == stored_total(store) > 0


def test_the_file_is_renewed_while_sampling(tmp_path, store, start_daemon):
    file = tmp_path / "pmcsample.prom"
    daemon = start_daemon(store, *CLOCK, "--metrics-file", file, "--start", "--window", "200ms",
                          "--scrape-interval", "100ms")
    assert total(file.read_text(), "pmcsample_sampling") == 1
    wait_until(lambda: total(file.read_text(), "pmcsample_active_seconds_total") > 0)
    daemon.ask("shutdown")
    assert total(file.read_text(), "pmcsample_sampling") == 0


def test_a_file_that_cannot_be_written(tmp_path, store, root):
    result = run(PMCD, "--dir", store, *CLOCK, "--metrics-file", tmp_path / "absent/a.prom", status=1)
    assert_one_line(result, "absent/a.prom")


def readers_of(file):
    users = [pwd.getpwnam(name) for name in ("prometheus", "nobody", "daemon", "games")]
    return {user.pw_name for user in users
            if run("cat", file, status=None, user=user.pw_uid, group=user.pw_gid, extra_groups=[]).stdout}


@pytest.mark.parametrize("owner, group, flags, readers", [
    ("root", "root", [], {"prometheus", "nobody"}),
    ("prometheus", "root", [], {"prometheus"}),
    ("root", "games", [], {"prometheus", "games"}),
    ("root", "root", ["--metrics-reader", "daemon"], {"daemon"}),
    ("root", "root", ["--metrics-reader", NOBODY], {"nobody"}),
])
def test_the_file_is_for_node_exporter_alone(open_folder, store, start_daemon, owner, group, flags, readers):
    folder = open_folder / "exporter/textfiles"
    folder.mkdir(parents=True)
    for each in (folder, folder.parent):
        each.chmod(0o755)
    shutil.chown(folder.parent, user=owner)
    shutil.chown(folder, group=group)
    start_daemon(store, *CLOCK, "--metrics-file", folder / "a.prom", *flags)
    assert readers_of(folder / "a.prom") == readers


def test_no_foreign_file_is_replaced(tmp_path, store, start_daemon):
    precious = tmp_path / "precious"
    precious.write_text("mine")
    (tmp_path / "link.prom").symlink_to(precious)
    for name in ("precious", "link.prom"):
        assert_one_line(run(PMCD, "--dir", store, *CLOCK, "--metrics-file", tmp_path / name, status=1), name)

    (store / "reports").mkdir(exist_ok=True)
    neighbours = [tmp_path / "a.prom.new", store / "reports/latest.txt.new"]
    for file in neighbours:
        file.write_text("mine")
    daemon = start_daemon(store, *CLOCK, "--metrics-file", tmp_path / "a.prom", "--start")
    daemon.ask("shutdown")
    assert (store / "reports/latest.txt").exists()
    assert [file.read_text() for file in (precious, *neighbours)] == ["mine"] * 3
    assert [name for name in os.listdir(tmp_path) if name.startswith(".")] == []

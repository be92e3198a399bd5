# SPDX-License-Identifier: GPL-2.0-or-later
"""The marker header and pmcctl mark."""

import json
import os
import shutil
import signal
import socket
import struct
import subprocess

import pytest
from product import (
    NOBODY, PATIENCE, PMCCTL, ROOT, WORKLOADS, assert_one_line, pmcctl, report, run, samples_by,
)


def markers_of(store):
    return [(marker["name"], marker["value"]) for marker in report(store)["markers"]]


@pytest.mark.parametrize("compiler, language, standard", [("gcc", "c", "c99"), ("g++", "c++", "c++11")])
def test_the_header_stands_alone(tmp_path, compiler, language, standard):
    source = '#include <pmcsample/marker.h>\nint main(void) { pmcsample_mark("a"); return errno; }\n'
    run(compiler, f"-std={standard}", "-O2", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow",
        "-Werror", "-I", ROOT / "include", "-x", language, "-", "-o", tmp_path / "program", input=source)
    run(tmp_path / "program", env={"PMCSAMPLE_DIR": str(tmp_path)})


def test_record_stores_its_commands_markers(store):
    pmcctl("record", "-o", store, "-e", "cpu-clock", "--", WORKLOADS / "marks")
    markers = markers_of(store)
    assert markers[:3] == [("plain", None), ("number", -2**63), ("text", 'two\nlines "\x1b[2J')]
    assert sorted(markers[3:]) == [("child", None)] + [("thread", number) for number in range(4)]
    text = pmcctl("report", "--dir", store).stdout
    assert "plain" in text and "\x1b" not in text


def test_mark_keeps_numbers_and_text_apart(start_daemon, tmp_path):
    store = tmp_path / ("long" * 40)
    daemon = start_daemon(store, "-e", "cpu-clock", "--start")
    for words in (["a"], ["b", "-5"], ["c", "007"], ["d", ""], ["e", str(2**63)]):
        daemon.ask("mark", *words)
    daemon.ask("stop")
    assert markers_of(store) == [("a", None), ("b", -5), ("c", "007"), ("d", ""), ("e", str(2**63))]


def test_a_flood_from_one_user_is_bounded(start_daemon, open_folder):
    store = open_folder / "store"
    daemon = start_daemon(store, "-e", "cpu-clock", "--start")
    shutil.copy(WORKLOADS / "marks", open_folder)
    script = f"export PMCSAMPLE_DIR={store}; while ./marks 2000; ./pmcctl mark flood; do :; done"
    assert "sends too many" in run("sh", "-c", script, user=NOBODY, cwd=open_folder).stderr
    daemon.ask("mark", "root")
    daemon.ask("stop")
    result = report(store)
    assert result["markers_dropped"] >= 1
    assert result["windows"] <= 3 + result["sampled_seconds"] / 10


@pytest.mark.parametrize("watched", [False, True])
@pytest.mark.threads
def test_the_next_query_sees_a_mark_and_the_samples_before_it(start_daemon, store, watched):
    flags = ["--metrics-file", store.parent / "metrics"] if watched else []
    daemon = start_daemon(store, "-e", "cpu-clock", "--window", "10m", "--start", *flags)
    run("sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done")
    assert daemon.ask("mark", "deploy", "7").stderr == ""
    assert markers_of(store) == [("deploy", 7)]
    assert samples_by(store, "process", "--until", "mark:deploy")["sh"] > 0


def test_a_recordings_command_can_query_up_to_its_mark(store):
    script = f"{PMCCTL} mark warm && {PMCCTL} report --dir {store} --until mark:warm --format json"
    words = ["record", "-o", store, "-e", "cpu-clock", "--window", "10m", "--", "sh", "-c"]
    result = json.loads(pmcctl(*words, f"{WORKLOADS}/shares 20 >&2; {script}").stdout)
    assert [marker["name"] for marker in result["markers"]] == ["warm"]
    assert "shares" in [row["module"] for row in result["events"][0]["rows"]]


def test_a_mark_is_stored_while_nothing_samples(start_daemon, store):
    assert "takes no samples" in start_daemon(store, "-e", "cpu-clock").ask("mark", "quiet").stderr
    assert markers_of(store) == [("quiet", None)]


def test_a_mark_fails_if_the_daemon_dies_before_storing_it(start_daemon, spawn, store):
    daemon = start_daemon(store, "-e", "cpu-clock", "--start")
    daemon.send(signal.SIGSTOP)
    sender = spawn(PMCCTL, "mark", "--dir", store, "late")
    with pytest.raises(subprocess.TimeoutExpired):
        sender.wait(0.3)
    daemon.end()
    assert sender.wait(PATIENCE) == 1


def send_as_released(folder, name):
    """What a program does that was compiled with the first release's header."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
        line.sendto(struct.pack("=HBBHHq", 0x4D50, 0, 0, len(name), 0, 0) + name, f"{folder}/markers.sock")


def test_the_sockets_folder_holds_nothing_else_and_outlasts_the_daemon(start_daemon, store):
    daemon = start_daemon(store, "-e", "cpu-clock")
    held = os.open(store / "markers", os.O_PATH)  # As a bind mount holds it.
    daemon.ask("shutdown")
    daemon = start_daemon(store, "-e", "cpu-clock", "--start")
    assert os.listdir(store / "markers") == ["markers.sock"]
    send_as_released(f"/proc/self/fd/{held}", b"container")
    send_as_released(store, b"host")
    os.close(held)
    daemon.ask("mark", "last")
    assert [name for name, _ in markers_of(store)] == ["container", "host", "last"]


@pytest.mark.parametrize("place", ["", "markers"])
def test_a_container_marks_through_a_read_only_mount(start_daemon, store, tmp_path, place):
    daemon = start_daemon(store, "-e", "cpu-clock", "--start")
    inside = tmp_path / "inside"
    (inside / place).mkdir(parents=True)
    script = f"mount --bind -o ro {store}/markers {inside / place} && {WORKLOADS}/marks"
    if place == "":
        script += f" && {PMCCTL} mark own"
    run("unshare", "--mount", "--net", "sh", "-c", script, env=os.environ | {"PMCSAMPLE_DIR": str(inside)})
    daemon.ask("mark", "last")
    names = [name for name, _ in markers_of(store)]
    assert names[0] == "plain" and len(names) == 9 + names.count("own") and ("own" in names) == (place == "")


@pytest.mark.parametrize("name", ["markers", "markers.sock"])
def test_a_file_in_the_sockets_way_is_kept(store, name):
    store.mkdir()
    (store / name).write_text("mine")
    assert_one_line(pmcctl("record", "-o", store, "-e", "cpu-clock", "--", "true", status=1), "move away")
    assert (store / name).read_text() == "mine"


def test_a_burst_that_fits_the_kernels_queue_is_kept_whole(private_network, start_daemon, store):
    with open("/proc/sys/net/unix/max_dgram_qlen", "w") as limit:  # Of this test's own network.
        limit.write("4000")
    daemon = start_daemon(store, "-e", "cpu-clock")
    run(WORKLOADS / "marks", 3000, env=os.environ | {"PMCSAMPLE_DIR": str(store)})
    daemon.ask("mark", "last")
    assert [value for name, value in markers_of(store) if name == "item"] == list(range(3000))


def test_a_sender_that_reads_no_answers_does_not_silence_them(start_daemon, spawn, open_folder):
    daemon = start_daemon(open_folder / "store", "-e", "cpu-clock")
    deaf = f"""if True:
        import socket, struct, sys
        line = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        line.bind("")
        line.connect("{daemon.store}/markers.sock")
        for _ in range(600):
            line.send(struct.pack("=HBBHHq", 0x4D50, 0, 3, 1, 0, 0) + b"m")
        print(flush=True)
        sys.stdin.read()"""
    sender = spawn("/usr/bin/python3", "-c", deaf, user=NOBODY, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert sender.stdout.readline() == b"\n"
    assert "takes no samples" in daemon.ask("mark", "heard").stderr
    assert report(daemon.store)["windows"] < 100


def test_mark_says_what_is_wrong(tmp_path):
    environment = os.environ | {"PMCSAMPLE_DIR": str(tmp_path)}
    assert_one_line(pmcctl("mark", "a", status=1, env=environment), f"no pmcd is running for {tmp_path}")
    assert_one_line(pmcctl("mark", "a" * 65, status=2, env=environment), "65 bytes")
    assert_one_line(pmcctl("mark", "a", "v" * 257, status=2, env=environment), "257 bytes")

# SPDX-License-Identifier: GPL-2.0-or-later
"""Lines and code of a build that a deploy has replaced."""

import json
import os
import shutil

import pytest
from naming import build, hottest, record
from product import NOBODY, pmcctl, run

OUR_CHILDREN = ["-e", "cpu-clock", "--start", "--pid", os.getpid()]


def kept_bytes(store):
    return [file.read_bytes() for file in store.glob("builds/*/*")]


def assert_has_lines_and_code(store, program, *flags):
    assert hottest(store, "line", "--function", "a", *flags).startswith("spin.")
    listing = json.loads(pmcctl("annotate", "a", "--dir", store, "--format", "json", *flags).stdout)
    assert bytes.fromhex("".join(each["bytes"] for each in listing["instructions"])) in program


@pytest.mark.parametrize("kind", ["whole", "no-build-id", "split"])
@pytest.mark.parametrize("deploy", ["rm app*", "cp next app; rm -f app.debug"])
def test_a_build_outlives_its_deploy(tmp_path, kind, deploy):
    build(tmp_path / "app", "-g", *(["-Wl,--build-id=none"] if kind == "no-build-id" else []))
    build(tmp_path / "next", "-g", "-O2", hot="b")
    if kind == "split":
        run("sh", "-ec",
            "objcopy --only-keep-debug app app.debug; strip app; objcopy --add-gnu-debuglink=app.debug app",
            cwd=tmp_path)
    program = (tmp_path / "app").read_bytes()
    store, _ = record(tmp_path, f"./app 600; sleep 0.5; {deploy}", "--window", "1h")
    assert_has_lines_and_code(shutil.move(store, tmp_path / "moved"), program)


def test_a_plain_file_as_debug_dir(tmp_path):
    program = build(tmp_path / "app", "-g").read_bytes()
    store, _ = record(tmp_path, "./app 200")
    shutil.rmtree(store / "builds")
    old = (tmp_path / "app").rename(tmp_path / "app.old")
    assert "--debug-dir" in pmcctl("annotate", "a", "--dir", store, status=1).stderr
    assert_has_lines_and_code(store, program, "--debug-dir", old)


@pytest.mark.parametrize("shared", [False, True])
def test_a_shared_store_keeps_only_what_everyone_may_read(open_folder, start_daemon, shared):
    (open_folder / "closed").mkdir(mode=0o700)
    programs = {name: build(open_folder / name, "-g", hot=hot)
                for name, hot in (("open", "a"), ("secret", "b"), ("closed/app", "c"))}
    for name, program in programs.items():
        program.chmod(0o711 if name == "secret" else 0o755)
    store = open_folder / "store"
    start_daemon(store, *OUR_CHILDREN, *(["--group", "nogroup"] if shared else []))
    for program in programs.values():
        run(program, 400)
    pmcctl("shutdown", "--dir", store)
    kept = {name for name, program in programs.items() if program.read_bytes() in kept_bytes(store)}
    assert kept == ({"open"} if shared else set(programs))

    start_daemon(store, "--group", "nogroup")
    pmcctl("shutdown", "--dir", store)
    assert {name for name,
            program in programs.items() if program.read_bytes() in kept_bytes(store)} == {"open"}
    programs["open"].unlink()
    run(open_folder / "pmcctl", "annotate", "a", "--dir", store, user=NOBODY, group=NOBODY)


def test_builds_stay_within_a_quarter_of_the_store(tmp_path, store, start_daemon):
    start_daemon(store, *OUR_CHILDREN, "--max-size", "4MiB")
    for number in range(8):
        os.truncate(build(tmp_path / f"app{number}", "-g", hot=f"f{number}"), 300_000)
        run(tmp_path / f"app{number}", 1500 if number == 7 else 100)
    pmcctl("shutdown", "--dir", store)
    assert (tmp_path / "app7").read_bytes() in kept_bytes(store)
    assert sum(map(len, kept_bytes(store))) <= 1 << 20


@pytest.mark.parametrize("damage", [None, "cut", "changed"])
def test_an_unwind_table_is_kept_for_the_next_daemon(tmp_path, store, start_daemon, damage):
    program = build(tmp_path / "app")

    def sample():
        daemon = start_daemon(store, *OUR_CHILDREN)
        pid = run("sh", "-c", f"echo $$; exec {program} 300").stdout.split()[0]
        daemon.ask("shutdown")
        stacks = pmcctl("export", "--dir", store, "--format", "folded", "--pid", pid,
                        "--function", "a").stdout
        assert stacks and all(";_start;" in line and ";main;" in line for line in stacks.splitlines())
        [code] = [file for file in store.glob("builds/*/*.code") if file.read_bytes() == program.read_bytes()]
        return code.with_suffix(".unwind")

    table = sample()
    whole = table.read_bytes()
    if damage:
        changed = whole[:-20] + bytes([whole[-20] ^ 1]) + whole[-19:]
        table.write_bytes(whole[:100] if damage == "cut" else changed)
    os.utime(table, (1, 1))
    # A table that is compiled again is written again.
    assert (sample().stat().st_mtime == 1) == (damage is None)
    assert table.read_bytes() == whole


def test_a_large_build_is_copied_whole(tmp_path):
    program = build(tmp_path / "app")
    with program.open("ab") as file:
        file.write(os.urandom(3 * 2**20 + 1234))
    store, _ = record(tmp_path, "./app 300")
    assert program.read_bytes() in kept_bytes(store)

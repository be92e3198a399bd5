# SPDX-License-Identifier: GPL-2.0-or-later
"""The page and the API under pmcd --listen: who gets them, which files it shows, and sampling meanwhile."""

import json
import os
import shutil
import struct
import sys
from pathlib import Path

import pytest
from fleet import CLOCK, fetch
from page_stores import HOT_LINE, site_store, slow_store, source_store
from product import NOBODY, pmcctl, report, wait_until
from served import ask, children_of, name_of, send_slow_query
from test_endpoint_access import status_for

SERVING = (*CLOCK, "--keep", "9000d", "--listen", "0")


def url_of(daemon):
    return f"http://{daemon.status()['listen']}/"


def source_shown(daemon):
    listing = ask(url_of(daemon), "annotate?name=hot")
    [line] = listing["lines"]
    assert line["source"] or HOT_LINE not in json.dumps(listing)
    assert line["source"] or "everyone may read" in " ".join(listing["warnings"])
    return line["source"] == HOT_LINE


@pytest.fixture
def elsewhere(open_folder):
    """A program that anyone may read, which says that its source is in `claimed`; and the text of that."""
    source_store(open_folder / "store", open_folder / "build", open_folder / "claimed")
    (open_folder / "claimed").mkdir()
    shutil.move(open_folder / "build/hot.c", open_folder / "claimed")
    return open_folder / "claimed/hot.c"


def test_holders_of_the_token_get_what_pmcctl_says(tmp_path, start_daemon):
    (tmp_path / "token").write_text("sesame")
    store = site_store(tmp_path / "store")
    address = start_daemon(store, *SERVING, "--token-file", tmp_path / "token").status()["listen"]
    answer = fetch(address, "/api/report?by=function", Authorization="Bearer sesame")
    assert answer.body.decode() == pmcctl("report", "-d", store, "--by=function", "--format=json").stdout
    for headers in ({}, {"Authorization": "Bearer sesam"}, {"Accept": "text/html"}):
        refusal = fetch(address, "/api/report", **headers)
        assert refusal.status == 401 and "token" in json.loads(refusal.body)["error"]
    page = fetch(address, "/", Accept="text/html")
    assert page.status == 401 and b"mysqld" not in page.body
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert fetch(address, "/api/report", "POST", Authorization="Bearer sesame").status == 405


def test_without_a_token_it_is_for_those_who_may_read_the_store(open_folder, start_daemon):
    address = start_daemon(site_store(open_folder / "store"), *SERVING).status()["listen"]
    for path in ("/", "/api/report"):
        assert (status_for(0, address, path), status_for(NOBODY, address, path)) == (200, 403)
        assert status_for(0, address, path, Host="rebound.example") == 403


def test_source_must_be_for_everyone(open_folder, elsewhere, start_daemon):
    daemon = start_daemon(open_folder / "store", *SERVING)
    assert source_shown(daemon)
    for path, closed in [(elsewhere, 0o640), (elsewhere, 0o604), (elsewhere.parent, 0o750)]:
        usual = path.stat().st_mode
        path.chmod(closed)
        assert not source_shown(daemon)
        path.chmod(usual)
    # Mode 644, and nothing for one user.
    entries = [(1, 6, -1), (2, 0, NOBODY), (4, 4, -1), (16, 4, -1), (32, 4, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    os.setxattr(elsewhere, "system.posix_acl_access", acl)
    assert not source_shown(daemon)


def test_a_link_is_judged_by_where_it_leads(open_folder, elsewhere, start_daemon):
    daemon = start_daemon(open_folder / "store", *SERVING, "--source-dir", elsewhere.parent)
    (closed := open_folder / "closed").mkdir()
    shutil.move(elsewhere, closed)
    elsewhere.symlink_to(closed / "hot.c")
    assert source_shown(daemon)
    closed.chmod(0o700)
    assert not source_shown(daemon)
    elsewhere.unlink()
    (closed / "hot.c").chmod(0o600)
    os.link(closed / "hot.c", elsewhere)
    assert not source_shown(daemon)
    elsewhere.unlink()
    os.mkfifo(elsewhere, 0o666)
    assert not source_shown(daemon)


def test_a_link_that_keeps_changing_gains_nothing(open_folder, elsewhere, start_daemon, spawn):
    """It leads in turn to a file that anyone may read, and to a private one that passes for the source."""
    private, public = open_folder / "private.c", open_folder / "public.c"
    private.write_text(elsewhere.read_text().replace("}\n", "} // secret\n", 1))
    private.chmod(0o600)
    shutil.move(elsewhere, public)
    url = url_of(start_daemon(open_folder / "store", *SERVING))
    spawn(sys.executable, "-c", "import os, sys\nwhile True:\n for to in sys.argv[2:]:\n"
          "  os.symlink(to, sys.argv[1] + '~'); os.rename(sys.argv[1] + '~', sys.argv[1])",
          elsewhere, private, public)
    seen = []
    wait_until(lambda: seen.append(ask(url, "annotate?name=hot")["lines"][0]["source"]) or (
        len(seen) >= 20 and HOT_LINE in seen))
    assert set(seen) <= {HOT_LINE, None}


def test_a_configured_folder_may_be_private(open_folder, elsewhere, start_daemon):
    elsewhere.chmod(0o600)
    elsewhere.parent.chmod(0o700)
    config = open_folder / "pmcd.toml"
    config.write_text('source-dir = ["claimed"]\n')
    flags = ("--events", "cpu-clock", "--keep", "9000d", "--listen", "0", "--config", config)
    daemon = start_daemon(open_folder / "store", *flags)
    assert source_shown(daemon)
    for folder in ("other", "claim"):
        (open_folder / folder).mkdir(exist_ok=True)
        config.write_text(f'source-dir = ["{folder}"]\n')
        daemon.ask("reload")
        assert not source_shown(daemon)


def test_a_link_in_place_of_a_configured_folder_opens_nothing(open_folder, elsewhere, start_daemon):
    elsewhere.chmod(0o600)
    (configured := open_folder / "configured").mkdir()
    daemon = start_daemon(open_folder / "store", *SERVING, "--source-dir", configured)
    configured.rmdir()
    configured.symlink_to("/")
    assert not source_shown(daemon)


def test_a_text_of_millions_of_lines_is_refused_unread(open_folder, elsewhere, start_daemon):
    elsewhere.write_text(elsewhere.read_text() + "\n" * 2_000_000)
    listing = ask(url_of(start_daemon(open_folder / "store", *SERVING)), "annotate?name=hot")
    assert "over a million lines" in " ".join(listing["warnings"])


def test_a_private_programs_code_is_not_shown(open_folder, elsewhere, start_daemon):
    url = url_of(start_daemon(open_folder / "store", *SERVING))
    assert ask(url, "report?by=line")["events"][0]["rows"][0]["line"] == "hot.c:1"
    assert len(ask(url, "table?by=line&search=/hot.c:[01]/")["rows"]) == 1
    (open_folder / "build/app").chmod(0o700)
    assert "everyone may read" in ask(url, "annotate?name=hot", 422)["error"]
    assert ask(url, "report?by=line")["events"][0]["rows"][0]["line"] == "app:?"


@pytest.mark.threads
def test_slow_queries_hold_up_nothing(tmp_path, start_daemon):
    store = slow_store(tmp_path / "store")
    daemon = start_daemon(store, *SERVING, "--start", "--window", "200ms", "--stacks", "none")
    clients = [send_slow_query(url_of(daemon)) for _ in range(12)]

    def queries():
        return [pid for pid in children_of(daemon.pid) if name_of(pid) == "pmc-query"]

    wait_until(lambda: len(queries()) == 4)
    assert all(os.getpriority(os.PRIO_PROCESS, pid) >= 10 for pid in queries())
    # They are busy with a client's regular expression.
    wait_until(lambda: {Path(f"/proc/{pid}/status").read_text().split("Uid:")[1].split()[1]
                        for pid in queries()} == {str(NOBODY)})
    windows = report(store)["windows"]
    wait_until(lambda: report(store)["windows"] >= windows + 3)
    assert fetch(daemon.status()["listen"], "/metrics").status == 200
    for client in clients:
        client.close()
    wait_until(lambda: queries() == [])

# SPDX-License-Identifier: GPL-2.0-or-later
"""Who the endpoint serves, and its bounds."""

import gzip
import os
import select
from pathlib import Path

import pytest
from fleet import CLOCK, connect, fetch, metrics, total
from product import PMCD, assert_one_line, run, wait_until


def tcp_sockets_of(pid):
    own = {os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir()}
    tables = [Path("/proc/net", name) for name in ("tcp", "tcp6")]
    rows = [line.split() for table in tables if table.exists() for line in table.read_text().splitlines()[1:]]
    return [row[1] for row in rows if f"socket:[{row[9]}]" in own]


def test_it_listens_only_when_asked_and_on_loopback(tmp_path, start_daemon):
    assert tcp_sockets_of(start_daemon(tmp_path / "quiet", *CLOCK).pid) == []
    asked = start_daemon(tmp_path / "asked", *CLOCK, "--listen", ":0")
    port = int(asked.status()["listen"].split(":")[1])
    assert tcp_sockets_of(asked.pid) == [f"0100007F:{port:04X}"]
    assert_one_line(run(PMCD, "--dir", tmp_path / "third", *CLOCK, "--listen", port, status=1), "in use")


@pytest.mark.parametrize("address", ["localhost", "70000", "::1:80", "http://localhost:80", "", "*:80",
                                     "192.168.1:80", "0:80", "010.0.0.1:80", "[localhost]:80", "80 81"])
def test_a_wrong_address(store, address):
    assert_one_line(run(PMCD, "--check", "--dir", store, "--listen", address, status=2), "is not an address")


def test_the_token(tmp_path, store, start_daemon):
    token = tmp_path / "token"
    flags = (*CLOCK, "--listen", "0", "--token-file", token)
    assert_one_line(run(PMCD, "--dir", store, *flags, status=1), "cannot read")
    token.write_text("\n")
    assert_one_line(run(PMCD, "--dir", store, *flags, status=1), "holds no token")

    token.write_text("sesame", encoding="utf-16")
    assert_one_line(run(PMCD, "--dir", store, *flags, status=1), "UTF-16")

    token.write_bytes(b"\xef\xbb\xbfsesame\r\n")
    daemon = start_daemon(store, *flags)
    address = daemon.status()["listen"]
    assert fetch(address, "/metrics", Authorization="Bearer sesame").status == 200
    for path in ("/metrics", "/debug/pprof/profile?since=1h", "/"):
        assert fetch(address, path).status == 401
    for wrong in ("Bearer sesam", "Bearer sesamesesame", "Bearer ", "Basic sesame", "sesame"):
        assert fetch(address, "/metrics", Authorization=wrong).status == 401

    token.write_text("another")
    daemon.ask("reload")
    assert fetch(address, "/metrics", Authorization="Bearer sesame").status == 401
    assert fetch(address, "/metrics", Authorization="bearer another").status == 200


def test_it_is_read_only_and_requests_are_bounded(store, start_daemon):
    address = start_daemon(store, *CLOCK, "--listen", "0").status()["listen"]
    assert fetch(address, "/metrics", "POST").status == 405
    assert fetch(address, "/store.db").status == 404
    assert fetch(address, "/metrics", Padding="x" * 25_000).status == 431
    assert fetch(address, "/metrics", "HEAD").status == 200
    packed = fetch(address, "/metrics", **{"Accept-Encoding": "br, gzip"}).body
    assert gzip.decompress(packed).startswith(b"# HELP")
    assert fetch(address, "/metrics", **{"Accept-Encoding": "gzip;q=0"}).body.startswith(b"# HELP")
    assert fetch(address, "/metrics", "POST", **{"Content-Length": str(2**40)}).status == 405
    with connect(address) as client:
        client.sendall(b"GET /metrics HTTP/1.1\r\nno colon\r\n\r\n")
        assert not client.recv(100).startswith(b"HTTP/1.1 200")
    assert fetch(address, "/metrics").status == 200


def test_a_request_that_never_ends_is_cut_off(store, start_daemon):
    address = start_daemon(store, *CLOCK, "--listen", "0").status()["listen"]
    with connect(address) as client:
        client.sendall(b"GET /metrics HTTP/1.1\r\nPadding: ")
        wait_until(lambda: select.select([client], [], [], 0.5)[0] or not client.send(b"x"))
        assert client.recv(100).startswith(b"HTTP/1.1 408")


def test_stuck_clients_hold_nothing_up(store, start_daemon):
    daemon = start_daemon(store, *CLOCK, "--listen", "0", "--start", "--window", "100ms")
    address = daemon.status()["listen"]
    clients = [connect(address) for _ in range(200)]
    for client in clients[-100:]:
        client.sendall(b"GET /metr")
    for _ in range(8):
        clients.append(connect(address))
        clients[-1].sendall(b"GET /debug/pprof/profile?seconds=300 HTTP/1.1\r\nHost: localhost\r\n\r\n")

    assert clients[0].recv(100) == b""
    before = total(metrics(daemon), "pmcsample_active_seconds_total")
    wait_until(lambda: total(metrics(daemon), "pmcsample_active_seconds_total") > before + 0.5)
    assert fetch(address, "/debug/pprof/profile?seconds=1").status == 429
    daemon.ask("shutdown")  # It would time out before the profiles end.
    assert daemon.ended()
    for client in clients:
        client.close()

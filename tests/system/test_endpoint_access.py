# SPDX-License-Identifier: GPL-2.0-or-later
"""Without a token, profiles are for the local users who may read the store, and metrics for anyone."""

import contextlib
import ctypes
import os
import socket
from pathlib import Path

import pytest
from fleet import CLOCK, fetch
from product import NOBODY, PMCD, run, wait_until

HISTORY = "/debug/pprof/profile?since=1h"
NO_ACCOUNT = 54321


@contextlib.contextmanager
def acting_as(user):
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)


@contextlib.contextmanager
def in_network_of(pid):
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as usual, open(f"/proc/{pid}/ns/net") as other:
        assert libc.setns(other.fileno(), 0) == 0
        try:
            yield
        finally:
            assert libc.setns(usual.fileno(), 0) == 0


def with_history(daemon):
    daemon.ask("start")
    daemon.ask("stop")
    return daemon.status()["listen"]


def status_for(user, address, path=HISTORY, **headers):
    "".encode("idna")  # Python loads this codec at its first connection, from files that may be root's.
    with acting_as(user):
        return fetch(address, path, **headers).status


@pytest.mark.parametrize("listen, host",
                         [("127.0.0.1", "127.0.0.1"), ("[::1]", "[::1]"), ("[::]", "127.0.0.1")])
def test_a_stranger_gets_only_metrics(private_network, open_folder, start_daemon, listen, host):
    daemon = start_daemon(open_folder / "store", *CLOCK, "--listen", f"{listen}:9464")
    with_history(daemon)
    address = f"{host}:9464"
    assert status_for(0, address) == 200
    for user in (NOBODY, NO_ACCOUNT):
        assert status_for(user, address) == status_for(user, address, "/debug/pprof/profile?seconds=1") == 403
        assert status_for(user, address, "/metrics") == 200


def test_the_stores_permissions_decide(open_folder, start_daemon):
    store = open_folder / "store"
    address = with_history(start_daemon(store, *CLOCK, "--listen", "0", "--group", "nogroup"))
    assert (status_for(NOBODY, address), status_for(NO_ACCOUNT, address)) == (200, 403)
    for path, closed in [(open_folder, 0o700), (store, 0o701), (store / "store.db", 0o600)]:
        usual = path.stat().st_mode
        path.chmod(closed)
        assert status_for(NOBODY, address) == 403
        path.chmod(usual)
    (store / "store.db").chmod(0o644)
    assert status_for(NO_ACCOUNT, address) == 200


def test_a_member_of_the_group_is_served(private_network, open_folder, spawn):
    groups = open_folder / "group"
    groups.write_text("root:x:0:\nreaders:x:4321:nobody\n")
    store = open_folder / "store"
    spawn("unshare", "--mount", "sh", "-ec", 'mount --bind "$0" /etc/group; exec "$@"', groups,
          PMCD, *CLOCK, "--dir", store, "--group", "readers", "--listen", "9464", "--foreground", "--start")
    wait_until(lambda: run(open_folder / "pmcctl", "stop", "--dir", store, status=None).returncode == 0)
    assert (status_for(NOBODY, "127.0.0.1:9464"), status_for(1, "127.0.0.1:9464")) == (200, 403)


def test_a_foreign_host_or_a_proxy_gets_only_metrics(store, start_daemon):
    address = with_history(start_daemon(store, *CLOCK, "--listen", "0"))
    for host in ("localhost", "LocalHost.:8080", "127.0.0.1:1", "[::1]", socket.gethostname()):
        assert fetch(address, HISTORY, Host=host).status == 200
    foreign = ["rebound.example", "localhost.example:80", "127.0.0.1.example", "192.0.2.1", ":80", ""]
    for headers in [*({"Host": host} for host in foreign), {"X-Forwarded-For": "192.0.2.1"}]:
        assert fetch(address, HISTORY, **headers).status == 403, headers
        assert fetch(address, "/metrics", **headers).status == 200


def test_a_token_admits_anyone_under_any_host(tmp_path, store, start_daemon):
    (tmp_path / "token").write_text("sesame")
    address = with_history(start_daemon(store, *CLOCK, "--listen", "0", "--token-file", tmp_path / "token"))
    assert status_for(NOBODY, address, Host="web1.example", Authorization="Bearer sesame") == 200


def test_another_machines_root_gets_only_metrics(private_network, store, start_daemon, spawn):
    other = spawn("unshare", "--net", "sleep", "infinity").pid
    wait_until(lambda: Path(f"/proc/{other}/comm").read_text() == "sleep\n")
    run("ip", "-batch", "-", input=f"link add near type veth peer name far netns {other}\n"
                                   "address add 192.0.2.1/24 dev near\nlink set near up\n")
    with_history(start_daemon(store, *CLOCK, "--listen", "0.0.0.0:9464"))
    assert fetch("192.0.2.1:9464", HISTORY).status == 200
    with in_network_of(other):
        run("ip", "-batch", "-", input="address add 192.0.2.2/24 dev far\nlink set far up\n")
        assert fetch("192.0.2.1:9464", "/metrics").status == 200
        assert fetch("192.0.2.1:9464", HISTORY).status == 403
        # From this port, the only socket that matches here is the daemon's own listener, which is root's.
        with socket.create_connection(("192.0.2.1", 9464), source_address=("192.0.2.2", 9464)) as client:
            client.sendall(f"GET {HISTORY} HTTP/1.0\r\n\r\n".encode())
            assert b" 403 " in client.recv(20)

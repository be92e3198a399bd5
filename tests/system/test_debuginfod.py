# SPDX-License-Identifier: GPL-2.0-or-later
"""Who is told the build IDs of sampled programs. The server is a mock on loopback."""

import http.server
import os
import threading

import pytest
from fleet import fetch
from naming import build, build_id_path, functions, record
from product import pmcctl, run, wait_until


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Has the debug file of the stripped program `A`, and lists the paths that it is `asked` for."""
    program = build(tmp_path / "A", "-g")
    unstripped = program.read_bytes()
    run("strip", program)
    digits = "".join(build_id_path(tmp_path / "unused", program).with_suffix("").parts[-2:])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            mock.asked.append(self.path)
            body = unstripped if self.path == mock.ours else b""
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *words):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.asked, mock.ours = [], f"/buildid/{digits}/debuginfo"
        mock.url = f"http://127.0.0.1:{mock.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        threading.Thread(target=mock.serve_forever, args=[0.05]).start()
        yield mock
        mock.shutdown()


def test_the_daemon_asks_only_whom_its_settings_name(tmp_path, store, server, start_daemon, monkeypatch):
    config = tmp_path / "pmcd.toml"
    config.write_text("")
    with monkeypatch.context() as inherited:
        inherited.setenv("DEBUGINFOD_URLS", server.url + "/inherited")
        daemon = start_daemon(store, "--config", config, "-e", "cpu-clock", "--listen", "0", "--start")
    run(tmp_path / "A", 100)
    daemon.ask("stop")
    assert fetch(daemon.status()["listen"], "/debug/pprof/profile?since=1h").status == 200
    assert server.asked == []

    config.write_text(f'debuginfod = "{server.url}"\nwindow = "100ms"\n')
    daemon.ask("reload")
    daemon.ask("start")
    wait_until(lambda: run(tmp_path / "A", 100) and "a" in functions(store, "--module", "A"))
    assert server.ours in server.asked and not any("inherited" in path for path in server.asked)
    assert f"asking {server.url} " in (store / "pmcd.log").read_text()
    assert os.listdir(tmp_path / "debuginfod")


def test_pmcctl_follows_the_variable_and_says_so_once(tmp_path, server):
    store, _ = record(tmp_path, "./A 100")
    assert "asking" not in pmcctl("report", "--dir", store).stderr
    secret = server.url.replace("//", "//me:sesame@")
    result = pmcctl("report", "--dir", store, env={**os.environ, "DEBUGINFOD_URLS": secret})
    assert result.stderr.count(f"pmcctl: asking {server.url} ") == 1 and "sesame" not in result.stderr
    assert server.ours in server.asked

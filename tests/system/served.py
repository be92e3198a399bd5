# SPDX-License-Identifier: GPL-2.0-or-later
"""Starts pmcctl serve, asks its API or the daemon's, and watches the processes of their queries."""

import contextlib
import json
import subprocess
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from fleet import connect, fetch
from page_stores import SLOW_SEARCH
from product import PMCCTL

SLOW_TABLE = "/api/table?" + urlencode({"by": "function", "search": SLOW_SEARCH})


@contextlib.contextmanager
def serving(store, *flags):
    """Gives the URL of a pmcctl serve."""
    words = [str(word) for word in (PMCCTL, "serve", "--dir", store, *flags)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def get(url, path, *method, **headers):
    parts = urlsplit(url)
    return fetch(parts.netloc, parts.path.rstrip("/") + path, *method, **headers)


def ask(url, question, status=200):
    response = get(url, "/api/" + question)
    assert (response.status, response.headers["Content-Type"]) == (status, "application/json"), response.body
    return json.loads(response.body)


def read_if_there(path):
    """Of a thread or process that may have ended."""
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def children_of(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [int(child) for task in tasks for child in read_if_there(task / "children").split()]


def name_of(pid):
    return read_if_there(Path(f"/proc/{pid}/comm")).strip()


def send_slow_query(url):
    parts = urlsplit(url)
    client = connect(parts.netloc)
    client.sendall(f"GET {parts.path.rstrip('/')}{SLOW_TABLE} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    return client

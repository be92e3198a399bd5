# SPDX-License-Identifier: GPL-2.0-or-later
"""Asks a daemon's endpoint, and reads its metrics with Prometheus's own Python client."""

import http.client
import socket

from product import PATIENCE
from prometheus_client.parser import text_string_to_metric_families

CLOCK = ("--events", "cpu-clock", "--config", "/dev/null")
# The stacks of whatever else runs could fill the window, which would then end early.
ONE_WINDOW = ("--window", "1h", "--stacks", "none")


def fetch(address, path, method="GET", **headers):
    connection = http.client.HTTPConnection(address, timeout=PATIENCE)
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def connect(address):
    host, port = address.rsplit(":", 1)
    return socket.create_connection((host, int(port)), timeout=PATIENCE)


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def series(text, name):
    families = text_string_to_metric_families(text)
    return [sample for family in families for sample in family.samples if sample.name == name]


def total(text, name, **labels):
    return sum(sample.value for sample in series(text, name) if labels.items() <= sample.labels.items())


def metrics(daemon):
    """The second of two scrapes, since the first shows new series at 0."""
    fetch(daemon.status()["listen"], "/metrics")
    return fetch(daemon.status()["listen"], "/metrics").body.decode()

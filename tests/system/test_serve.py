# SPDX-License-Identifier: GPL-2.0-or-later
"""pmcctl serve: who is answered, what the API says, and the bounds of its queries."""

import base64
import gzip
import hashlib
import json
import os
import re
import select
import subprocess
from urllib.parse import quote, urlsplit

import pytest
from fleet import fetch
from made_up import Code, Samples, calls_store, make_store
from made_up_topdown import function, topdown_store
from page_stores import HOT_LINE, site_store, slow_store, source_store
from product import PATIENCE, PMCCTL, ROOT, assert_one_line, pmcctl, wait_until
from served import SLOW_TABLE, ask, children_of, get, send_slow_query, serving


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return site_store(tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="module")
def url(site):
    with serving(site) as url:
        yield url


def test_only_its_url_opens_it(site, url):
    address, secret = re.fullmatch(r"http://(127\.0\.0\.1:\d+)/([0-9a-f]{32})/", url).groups()
    with serving(site) as other:
        assert secret not in other
    for path in ("/", "/api/report", f"/{secret[:-1]}/", f"/{secret}0/", f"/{'0' * 32}/api/report",
                 "/metrics", f"/{secret}/store.db", f"/{secret}/../{secret}/"):
        response = fetch(address, path)
        assert response.status == 404 and secret.encode() not in response.body, path
    assert fetch(address, f"/{secret}").headers["Location"] == f"/{secret}/"
    assert get(url, "/").status == get(url, "/", Host="localhost:8080").status == 200
    for host in ("rebound.example", "localhost.example:80", "127.0.0.1.example", ""):
        assert get(url, "/", Host=host).status == get(url, "/api/report", Host=host).status == 403
    assert get(url, "/api/report", **{"Sec-Fetch-Site": "cross-site"}).status == 403


def test_the_content_policy_allows_only_the_pages_own_code(url):
    page = get(url, "/")
    policy = dict(part.split(" ", 1) for part in page.headers["Content-Security-Policy"].split("; "))
    for kind, pattern in [("script", rb'<script type="module">(.*)</script>'),
                          ("style", rb"<style>(.*?)</style>")]:
        digest = hashlib.sha256(re.search(pattern, page.body, re.S)[1]).digest()
        assert policy.pop(f"{kind}-src") == f"'sha256-{base64.b64encode(digest).decode()}'"
    assert policy == {"default-src": "'none'", "connect-src": "'self'", "img-src": "data:",
                      "base-uri": "'none'", "form-action": "'none'", "frame-ancestors": "'none'",
                      "require-trusted-types-for": "'script'"}
    for response in (page, get(url, "/api/store"), get(url, "/api/none")):
        names = ("Referrer-Policy", "Cache-Control", "X-Content-Type-Options")
        assert [response.headers[name] for name in names] == ["no-referrer", "no-store", "nosniff"]
    assert gzip.decompress(get(url, "/", **{"Accept-Encoding": "gzip"}).body) == page.body


@pytest.mark.parametrize("question", [
    "report", "report?by=container,function&since=mark:deploy&limit=2", "report?tree=1&not=process%3Dphp",
    "report?callers=search&run=2", "report?by=time&step=10s&process=php&process=nginx", "report?by=line",
    "diff?since=mark:deploy&limit=1", "diff?base-run=1&per=run&by=process", "changes?by=container"])
def test_a_route_is_its_command(site, url, question):
    command, _, parameters = question.partition("?")
    flags = ["--" + each.replace("%3D", "=").removesuffix("=1" if "tree" in each else "")
             for each in parameters.split("&") if each]
    assert get(url, f"/api/{question}").body.decode() == pmcctl(
        command, "--dir", site, "--format", "json", *flags).stdout


def test_annotate_is_its_command(tmp_path):
    store = source_store(tmp_path / "store", tmp_path / "src")
    with serving(store) as url:
        listing = ask(url, "annotate?name=hot&syntax=intel")
    assert listing["lines"][0]["source"] == HOT_LINE
    command = pmcctl("annotate", "hot", "-d", store, "--format=json", "--syntax=intel")
    assert listing == json.loads(command.stdout)


def test_explain_is_its_command(tmp_path):
    store = topdown_store(tmp_path, *[[function("chase", 1000, memory=0.7)]] * 4)
    with serving(store) as url:
        explanation = ask(url, "explain?limit=1")
    assert explanation["rows"][0]["bound"] == "memory"
    assert explanation == json.loads(pmcctl("explain", "-d", store, "--format=json", "--limit=1").stdout)


def test_the_pages_routes(url):
    store = ask(url, "store")
    assert ([run["run"] for run in store["runs"]], store["events"][0]["name"]) == ([1, 2], "cycles")
    timeline = ask(url, "timeline?by=container&steps=1")
    assert sorted(timeline["series"]) == ["back", "front"]
    back = timeline["series"].index("back")
    assert sum(step["totals"][back] for step in timeline["steps"]) == 1800 * 1000
    last = timeline["steps"][-1]
    assert (last["samples"], last["from"]) == (2000, timeline["markers"][0]["time"])
    table = ask(url, "table?by=function&order=function&ascending=1&limit=2&search=R")
    assert ([row["labels"][1] for row in table["rows"]], table["rows_left_out"]) == (["query", "render"], 1)
    [query] = ask(url, "function?name=query&in=app")["events"]
    assert [query["self"]["samples"], query["total"]["samples"], query["callees"][0]["frame"][0]] == [
        0, 1800, "search"]
    assert [(build["module"], build["samples"]) for build in ask(url, "builds")["builds"]] == [("app", 3800)]


def test_a_flame_graph_has_only_what_can_be_seen(tmp_path):
    def names(flame):
        return [flame["frames"][frame][0] for _, frame, *_ in flame["nodes"][1:]]

    samples = [Samples("main big", 5000), Samples("main small a", 2), Samples("main small b", 1)]
    with serving(make_store(tmp_path, samples)) as url:
        flame = ask(url, "flame?by=function")
        assert (names(flame), flame["pruned"], flame["nodes"][0][2]) == (["main", "big", "small"], True, 5003)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"
        zoom = ".".join("".join(digits[number // 36**place % 36] for place in range(6, -1, -1))
                        for number in flame["frame_ids"][::2])
        assert names(ask(url, f"flame?by=function&zoom={zoom}")) == ["main", "small", "big", "a", "b"]
        assert names(ask(url, "flame?by=function&bottom-up=1&limit=2")) == ["big"]


def test_a_preview_reads_some_windows_and_says_so(url):
    preview = ask(url, "report?by=function&run=1&preview=1KiB")
    read = preview["preview"]["windows_read"]
    assert 1 < read < preview["preview"]["stored_windows"] == 20
    largest = preview["events"][0]["rows"][0]
    assert (largest["samples"], largest["per_second"]) == (30 * read, 30_000)
    assert preview["to"] == ask(url, "report?run=1")["to"]
    assert ask(url, "report?by=function&preview=1GiB") == ask(url, "report?by=function")
    assert "preview" not in ask(url, "report?by=process&preview=1")


@pytest.mark.parametrize("question, status, words", [
    ("report?dir=/", 400, "unknown parameter 'dir'"), ("diff?base-dir=/", 400, "unknown parameter"),
    ("annotate?name=main&source-dir=/", 400, "unknown parameter"),
    ("report?debug-dir=/", 400, "unknown parameter"),
    ("report?by=functoin", 400, "function"), ("report?format=csv", 400, "json"), ("annotate", 400, "name="),
    ("timeline?by=function", 400, "container"), ("timeline?steps=0", 400, "2000"),
    ("flame?zoom=!", 400, "ID"),
    ("table?search=/(/", 400, "regular expression"), ("table?order=x", 400, "self"),
    ("report?since=mark:none", 422, "no mark 'none'"), ("reprot", 404, "report")])
def test_a_wrong_question_gets_its_cause_and_remedy(url, question, status, words):
    error = ask(url, question, status)["error"]
    assert words in error and "; " in error


def test_the_longest_name_can_be_asked_for(tmp_path):
    name = "f" + "<>, " * 1000 + "&"
    with serving(make_store(tmp_path, [Samples([Code(name)], 7)])) as url:
        [event] = ask(url, "function?in=app&name=" + quote(name))["events"]
    assert event["self"]["samples"] == 7


def test_it_changes_nothing(tmp_path):
    store = calls_store(tmp_path)
    before = (store / "store.db").read_bytes()
    with serving(store) as url:
        for method in ("POST", "PUT", "DELETE"):
            assert get(url, "/api/report", method).status == 405
        for route in ("report", "store", "timeline", "flame", "table", "changes", "builds"):
            ask(url, route)
    assert (store / "store.db").read_bytes() == before


def test_the_manual_has_every_route(url):
    routes = ask(url, "zzzzzzzzzz", 404)["error"].partition("it has ")[2].replace(" and ", ", ").split(", ")
    assert set(re.findall(r"^\| `/api/(\w+)`", (ROOT / "docs/api.md").read_text(), re.M)) == set(routes)


def test_it_does_not_start_without_a_store_or_a_port(tmp_path, site, url):
    assert_one_line(pmcctl("serve", "--dir", tmp_path / "none", status=1), "none")
    assert_one_line(pmcctl("serve", "--dir", site, "--listen", urlsplit(url).netloc, status=1), "in use")


def test_a_query_is_bounded_in_time_and_memory(tmp_path):
    with serving(slow_store(tmp_path / "slow"), "--query-time", "200ms") as url:
        assert "--query-time" in ask(url, SLOW_TABLE.removeprefix("/api/"), 503)["error"]
    many = [Samples([Code(f"{number}" + "x" * 900, start=number)]) for number in range(12_000)]
    with serving(make_store(tmp_path / "many", many), "--query-memory", "16MiB") as url:
        assert "--query-memory" in ask(url, "report?by=function", 503)["error"]


def test_queries_are_few_and_end_with_their_client_or_their_server(tmp_path, spawn):
    server = spawn(PMCCTL, "serve", "--dir", slow_store(tmp_path), stdout=subprocess.PIPE, text=True)
    url = server.stdout.readline().strip()
    clients = [send_slow_query(url) for _ in range(4)]
    wait_until(lambda: len(children_of(server.pid)) == 4)
    clients += [send_slow_query(url) for _ in range(9)]
    [refused] = wait_until(lambda: select.select(clients, [], [], 0)[0])
    assert b" 429 " in refused.recv(20) and len(children_of(server.pid)) == 4
    for client in clients:
        client.close()
    wait_until(lambda: children_of(server.pid) == [])
    wait_until(lambda: get(url, "/api/report").status == 200)
    with send_slow_query(url):
        [query] = wait_until(lambda: children_of(server.pid))
        ending = os.pidfd_open(query)
        server.kill()
        assert select.select([ending], [], [], PATIENCE)[0]
        os.close(ending)

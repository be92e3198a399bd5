# SPDX-License-Identifier: GPL-2.0-or-later
"""The manual's links lead somewhere, and so do the paths by which it and the sources name each other."""

import re
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/**/*.md"))]
SOURCE_FOLDERS = ["daemon", "include", "kmod", "scripts", "tests"]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return [link for link in re.findall(r"\]\(([^)]+)\)", prose(page)) if "://" not in link]


def exists(link, folder, page=None):
    path, _, anchor = link.partition("#")
    target = folder / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_and_anchor_exists():
    found = [(page, link) for page in PAGES for link in links(page)]
    assert found
    assert [(page.name, link) for page, link in found if not exists(link, page.parent, page)] == []


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) - {TOP / link.partition("#")[0] for link in links(PAGES[0])} == set()


def test_every_source_path_in_the_manual_exists():
    # The changelog may name what is gone.
    pattern = rf"`((?:{'|'.join(SOURCE_FOLDERS)})/[\w./*-]*)`"
    found = {path for page in PAGES if page.stem != "changelog" for path in re.findall(pattern, prose(page))}
    assert found
    assert [path for path in found if not any(TOP.glob(path))] == []


def test_every_page_that_the_sources_name_exists():
    files = [file for folder in SOURCE_FOLDERS for file in (TOP / folder).rglob("*") if file.is_file()]
    found = [
        (file, link.decode())
        for file in [TOP / "Makefile", *files]
        if "__pycache__" not in file.parts
        for link in re.findall(rb"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", file.read_bytes())
    ]
    assert found
    assert [(str(file), link) for file, link in found if not exists(link, TOP)] == []

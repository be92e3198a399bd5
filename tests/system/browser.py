# SPDX-License-Identifier: GPL-2.0-or-later
"""Uses the page as a person does, with a real pointer and keys. Each step waits for the page's answers."""

from pathlib import Path

from product import wait_until
from selenium.webdriver import Keys
from webdrivers import DRIVERS

FRAME_HEIGHT = 20
CHART_LEFT, CHART_TOP, CHART_BOTTOM = 52, 26, 148
WIDE = (1400, 1000)
PHONE = (390, 800)


class Browser:
    def __init__(self, name="chromium", scheme="light"):
        self.name = name
        self.driver = DRIVERS[name]()
        self.script = self.driver.script
        self.driver.resize(*WIDE)
        self.scheme = scheme
        self.driver.set_scheme(scheme)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.driver.quit()

    def settle(self):
        wait_until(lambda: self.script("return document.body.dataset.stage") == "idle")

    def open(self, page, fragment=""):
        """Takes a file or a URL."""
        self.driver.visit("about:blank")
        self.driver.visit((page.as_uri() if isinstance(page, Path) else page) + fragment)
        self.settle()

    def back(self):
        before = self.url()
        self.driver.back()
        wait_until(lambda: self.url() != before)
        self.settle()

    def reload(self):
        self.driver.reload()
        self.settle()

    def url(self):
        return self.script("return location.href")

    def fetched(self):
        return self.script("return performance.getEntriesByType('resource').map(entry => entry.name)")

    def texts(self, selector):
        """Of those that are shown, each on one line."""
        return self.script(
            "return [...document.querySelectorAll(arguments[0])].filter(each => each.checkVisibility())"
            ".map(each => each.innerText.replace(/\\s+/g, ' ').trim())", selector)

    def text(self, name):
        return " ".join(self.texts(f"#{name}"))

    def box(self, selector, title=None):
        """Scrolls to the first such element that is shown and has that text or label, and gives its place."""
        box = self.script(
            "const [selector, title] = arguments;"
            "const found = [...document.querySelectorAll(selector)].find(each => each.checkVisibility() &&"
            "  [null, each.textContent, each.getAttribute('aria-label')].includes(title));"
            "const isCovered = ({x, y, width, height}) =>"
            "  !found.contains(document.elementFromPoint(x + width / 2, y + 2)) || y + height > innerHeight;"
            "if (found && isCovered(found.getBoundingClientRect())) found.scrollIntoView({block: 'center'});"
            "return found?.getBoundingClientRect().toJSON()", selector, title)
        assert box, f"there is no {selector} {title}"
        return box

    def point(self, *places, press=False, pointer="mouse"):
        """Moves to each place in turn, with the button down if `press`. It comes to the first from beside it,
        since a pointer that is there already would cause no event."""
        first, *rest = [dict(type="pointerMove", x=int(x), y=int(y), duration=0) for x, y in places]
        down, up = ([dict(type=kind, button=0)] * press for kind in ("pointerDown", "pointerUp"))
        self.driver.act(dict(type="pointer", id=pointer, parameters=dict(pointerType=pointer),
                             actions=[dict(first, y=first["y"] + 1), first, *down, *rest, *up]))
        self.settle()

    def click(self, selector, title=None):
        box = self.box(selector, title)
        self.point((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2), press=True)

    def press(self, title, within=""):
        self.click(f"{within} button", title)

    def type(self, *keys, shift=False):
        def strokes(key):
            return [dict(type="keyDown", value=key), dict(type="keyUp", value=key)]

        down, up = ([stroke] * shift for stroke in strokes(Keys.SHIFT))
        typed = [stroke for key in "".join(keys) for stroke in strokes(key)]
        self.driver.act(dict(type="key", id="keys", actions=[*down, *typed, *up]))
        self.settle()

    def search(self, text):
        self.click("#search")
        self.script("document.getElementById('search').select()")
        self.type(Keys.BACKSPACE, text)
        return self.text("matches")

    def choose(self, name, title):
        """Of a list, the option whose text starts so."""
        wait_until(lambda: self.script(
            "const list = document.getElementById(arguments[0]);"
            "const option = [...list.options].find(each => each.text.startsWith(arguments[1]));"
            "if (option) { list.value = option.value; list.dispatchEvent(new Event('change')); }"
            "return Boolean(option)", name, title))
        self.settle()

    def tip(self):
        return self.script("const tip = document.getElementById('tip');"
                           "return tip.hidden ? [] : [...tip.children].map(line => line.textContent)")

    def in_timeline(self, *parts, y=100, **how):
        """Points at those parts of its width, and gives the tip."""
        box = self.box("#timeline")
        left, width = box["x"] + CHART_LEFT, box["width"] - CHART_LEFT
        self.point(*[(left + part * width, box["y"] + y) for part in parts], **how)
        return self.tip()

    def drag(self, start, end, **how):
        self.in_timeline(start, (start + end) / 2, end, press=True, **how)

    def frame(self, depth, part, graph="flame", **how):
        """Points at the flame graph, and gives the tip. A negative depth counts from the bottom."""
        box = self.box(f"#{graph}")
        y = box["y"] + (depth + 0.5) * FRAME_HEIGHT + (box["height"] if depth < 0 else 0)
        self.point((box["x"] + part * box["width"], y), **how)
        return self.tip()

    def pixels(self, canvas, x, y, width=1, height=1):
        """Red, green, blue and alpha."""
        data = self.script(
            "const [name, ...box] = arguments;"
            "return Array.from(document.getElementById(name).getContext('2d').getImageData(...box).data)",
            canvas, int(x), int(y), width, height)
        return [data[at:at + 4] for at in range(0, len(data), 4)]

    def colour(self, depth, part):
        """Of a frame, above its text."""
        return self.pixels("flame", part * self.box("#flame")["width"], depth * FRAME_HEIGHT + 3)[0]

    def redness(self, depth, part):
        red, _, blue, _ = self.colour(depth, part)
        return red - blue

    def bar_height(self, part):
        """As a part of the timeline's height."""
        x = CHART_LEFT + part * (self.box("#timeline")["width"] - CHART_LEFT)
        column = self.pixels("timeline", x, CHART_TOP, height=CHART_BOTTOM - CHART_TOP)
        return sum(alpha == 255 for *_, alpha in column) / len(column)

    def table(self):
        """The rows, each by the columns' titles."""
        head, *rows = self.script("return [...document.getElementById('table').rows]"
                                  ".map(row => [...row.cells].map(cell => cell.textContent))")
        return [dict(zip(head, row)) for row in rows]

    def column(self, title):
        """By each row's first cell, without margins."""
        return {next(iter(row.values())): row[title].split(" \u00b1")[0] for row in self.table()}

    def marked(self):
        """The rows whose change is coloured."""
        return self.script(
            "return [...document.querySelectorAll('#table .more, #table .less')].map(pill =>"
            "  [pill.closest('tr').cells[0].textContent, pill.classList[1]]).sort()")

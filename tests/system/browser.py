# SPDX-License-Identifier: GPL-2.0-or-later
"""Drives an exported page in headless Chromium, with a real pointer and keys."""

import os
import shutil

from product import wait_until
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.by import By

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1200,1000"""
FRAME_HEIGHT = 17


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        self.script = self.driver.execute_script

    def open(self, page):
        """Returns the milliseconds that it took until the profile was drawn."""
        self.driver.get(page.as_uri())
        return float(wait_until(lambda: self.script("return document.body.dataset.ready")))

    def problems(self):
        """Errors in scripts, and whatever the page tried to fetch."""
        fetched = self.script("return performance.getEntriesByType('resource').map(entry => entry.name)")
        return fetched + self.driver.get_log("browser")

    def set_scheme(self, scheme):
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})

    def find(self, name):
        return self.driver.find_element(By.ID, name)

    def text(self, name):
        return self.script(
            "const e = document.getElementById(arguments[0]); return e.hidden ? '' : e.innerText", name
        )

    def press(self, title):
        self.driver.find_element(By.XPATH, f"//button[text()='{title}']").click()

    def point(self, name, y, *parts, press=False):
        """Moves along an element, to each of `parts` of its width, with the button down if `press`."""
        box = self.script("return document.getElementById(arguments[0]).getBoundingClientRect()", name)
        actions = ActionBuilder(self.driver, duration=0)
        for number, part in enumerate(parts):
            actions.pointer_action.move_to_location(int(box["x"] + part * box["width"]), int(box["y"] + y))
            if press and number == 0:
                actions.pointer_action.pointer_down()
        if press:
            actions.pointer_action.pointer_up()
        actions.perform()

    def drag(self, start, end):
        self.point("timeline", 50, start, end, press=True)

    def frame(self, depth, part, press=False):
        """The lines of the tip over the flame graph."""
        self.point("flame", (depth + 0.5) * FRAME_HEIGHT, part, press=press)
        return self.text("tip").split("\n")

    def colour(self, depth, part):
        """The red, green and blue at the top of a frame, above its text."""
        return self.script(
            "const c = document.getElementById('flame');"
            "return [...c.getContext('2d').getImageData(c.width * arguments[0], arguments[1], 1, 1).data]",
            part,
            depth * FRAME_HEIGHT + 1,
        )[:3]

    def table(self):
        """The rows, each by the columns' titles."""
        head, *rows = self.script(
            "const rows = [...document.getElementById('table').rows];"
            "return rows.map(row => [...row.cells].map(cell => cell.textContent))"
        )
        return [dict(zip(head, row)) for row in rows]

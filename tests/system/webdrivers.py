# SPDX-License-Identifier: GPL-2.0-or-later
"""Headless Chromium and Firefox, behind the few WebDriver commands that the page's tests need."""

import base64
import itertools
import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from product import PATIENCE, wait_until
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

CHROMIUM_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server"""
FIREFOX_PREFERENCES = {
    "marionette.port": 0,
    "network.proxy.type": 0,
    # It looks up no name, so it reaches nothing but the address that it is given.
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
}


class Chromium:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in CHROMIUM_FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        self.script = self.driver.execute_script
        self.visit = self.driver.get
        self.back = self.driver.back
        self.reload = self.driver.refresh
        self.screenshot = self.driver.get_screenshot_as_png
        self.quit = self.driver.quit

    def act(self, source):
        self.driver.execute("actions", {"actions": [source]})

    def resize(self, width, height):
        size = dict(width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def set_scheme(self, scheme):
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})

    def errors(self):
        """Those of scripts and of the content policy, since the last call. A refused request is none."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"]


class Firefox:
    """Debian has no geckodriver, so this speaks Marionette, the protocol that geckodriver would."""

    def __init__(self):
        self.profile = tempfile.TemporaryDirectory()
        folder = Path(self.profile.name)
        (folder / "user.js").write_text("".join(
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
            for name, value in FIREFOX_PREFERENCES.items()))
        program = shutil.which("firefox-esr") or shutil.which("firefox")
        self.process = subprocess.Popen(
            [program, "--headless", "--marionette", "--remote-allow-system-access", "--no-remote",
             "--profile", folder],
            env={**os.environ, "HOME": str(folder)}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        port = folder / "MarionetteActivePort"
        number = int(wait_until(lambda: port.exists() and port.read_text()))
        self.stream = socket.create_connection(("127.0.0.1", number), timeout=PATIENCE).makefile("rwb")
        self.receive()
        self.numbers = itertools.count()
        self.send("WebDriver:NewSession")

    def receive(self):
        length = b""
        while (digit := self.stream.read(1)) != b":":
            assert digit, "Firefox has ended"
            length += digit
        return json.loads(self.stream.read(int(length)))

    def send(self, command, **parameters):
        message = json.dumps([0, next(self.numbers), command, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert error is None, error
        return result.get("value") if isinstance(result, dict) else result

    def script(self, source, *arguments):
        return self.send("WebDriver:ExecuteScript", script=source, args=arguments)

    def privileged(self, source, *arguments):
        self.send("Marionette:SetContext", value="chrome")
        result = self.script(source, *arguments)
        self.send("Marionette:SetContext", value="content")
        return result

    def visit(self, url):
        self.send("WebDriver:Navigate", url=url)

    def back(self):
        self.send("WebDriver:Back")

    def reload(self):
        self.send("WebDriver:Refresh")

    def act(self, source):
        self.send("WebDriver:PerformActions", actions=[source])

    def screenshot(self):
        return base64.b64decode(self.send("WebDriver:TakeScreenshot", full=False))

    def resize(self, width, height):
        """A window cannot be as narrow as a phone, but the page in it can."""
        self.send("WebDriver:SetWindowRect", width=max(width, 600) + 50, height=height + 200)
        self.privileged(
            "const [width, height] = [...arguments].map(size => size + 'px');"
            "Object.assign(gBrowser.selectedBrowser.style,"
            "  {width, height, maxWidth: width, maxHeight: height})",
            width, height)
        wait_until(lambda: self.script("return innerWidth") == width)

    def set_scheme(self, scheme):
        self.privileged("Services.prefs.setIntPref(...arguments)",
                        "layout.css.prefers-color-scheme.content-override", ["dark", "light"].index(scheme))

    def errors(self):
        return self.privileged(
            "const all = Services.console.getMessageArray(); Services.console.reset();"
            "return all.filter(each => each instanceof Ci.nsIScriptError && !(each.flags & 9) &&"
            "  /^(file|http):/.test(each.sourceName)).map(each => each.errorMessage)")

    def quit(self):
        try:
            self.send("Marionette:Quit")
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.process.wait()
            self.profile.cleanup()


DRIVERS = {"chromium": Chromium, "firefox": Firefox}

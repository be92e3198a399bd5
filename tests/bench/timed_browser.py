# SPDX-License-Identifier: GPL-2.0-or-later
"""A browser that times each step in the page, from the input to the first drawing of all its answers."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from browser import Browser  # noqa: E402
from product import wait_until  # noqa: E402

# `times` has when the step began, and when the page was last drawn on leaving each stage.
STOPWATCH = """
window.times = {began: 0};
const drawn = (stage) => requestAnimationFrame(() => setTimeout(() => (times[stage] = performance.now())));
const note = () => {
  const {stage} = document.body.dataset;
  if (stage === "loading") return;
  if (!times.answered) (times.answered = true), drawn("shown");
  if (stage !== "following" && !times.followed) (times.followed = true), drawn("found");
};
for (const input of ["pointerup", "keydown", "change", "popstate"]) {
  addEventListener(input, () => {
    window.times = {began: performance.now()};
    setTimeout(() => requestAnimationFrame(note));
  }, true);
}
new MutationObserver(note).observe(document, {subtree: true, attributeFilter: ["data-stage"]});
"""


class TimedBrowser(Browser):
    def __init__(self):
        super().__init__()
        self.driver.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": STOPWATCH})

    def settle(self):
        """Like a person in a hurry, it does not wait for a preview to be refined."""
        wait_until(lambda: self.script("return times.shown && times.found"))

    def last_step(self):
        """Milliseconds until the panels were drawn, and until the changes were too; and KiB fetched."""
        return self.script(
            "const fetched = performance.getEntriesByType('resource')"
            "  .filter(each => each.startTime >= times.began);"
            "performance.clearResourceTimings();"
            "return [times.shown - times.began, times.found - times.began,"
            "        fetched.reduce((sum, each) => sum + each.transferSize, 0) / 1024]")

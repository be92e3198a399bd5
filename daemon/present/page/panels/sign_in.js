// SPDX-License-Identifier: GPL-2.0-or-later
// pmcd's token, which a browser cannot send unless the page does.
import {byId} from "../dom.js";
import {NeedsToken, keepToken} from "../sources/server.js";

/**
 * Asks the source what it holds, and the user for the token as often as that takes.
 * @param {Source} source
 */
export async function signIn(source) {
  const form = byId("sign-in");
  const field = /** @type {HTMLInputElement} */ (byId("token"));
  for (let tries = 0; ; tries++) {
    try {
      const about = await source.about();
      form.hidden = true;
      return about;
    } catch (error) {
      if (!(error instanceof NeedsToken)) throw error;
    }
    byId("unready").hidden = true;
    byId("wrong-token").hidden = tries === 0;
    form.hidden = false;
    field.select();
    document.body.dataset.stage = "idle";
    await new Promise((resume) => (form.onsubmit = (event) => resume(event.preventDefault())));
    document.body.dataset.stage = "loading";
    keepToken(field.value.replace(/[^!-~]/g, ""));
  }
}

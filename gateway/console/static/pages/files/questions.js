// The parts of the dialogs that come before an action on a file.

import { flat, h } from "../../dom.js";
import { ask } from "../../widgets.js";

export const paragraphs = (...texts) => flat(texts).map((text) => h("p", {}, text));

/** Resolves to `{ reason }`, without one if none was typed, or to null if the person thought better of it. */
export async function askWithReason(title, text, yes, kind) {
  let reason = "";
  const input = h("input", {
    type: "text",
    autocomplete: "off",
    onInput: ({ target }) => {
      reason = target.value.trim();
    },
    // Enter would press the first button, which is Cancel.
    onKeyDown(event) {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      // A key that is still down from opening the dialog confirms nothing.
      if (!event.repeat) event.target.form.querySelector("button:last-child").click();
    },
  });
  const box = h("label", { class: "field" }, "Reason (optional)", input);
  return (await ask(title, [text, box], yes, kind)) ? { ...(reason && { reason }) } : null;
}

import { h } from "../dom.js";
import { mayOpen } from "../sections.js";

// Neither leads to a page that is not for the user's role: the link is then plain text, and the button is left out.
export const link = (path, ...text) => (mayOpen(path) ? h("a", { href: `#${path}` }, ...text) : text);
export const linkButton = (path, text, kind = "") =>
  mayOpen(path) && h("a", { href: `#${path}`, class: `button ${kind}` }, text);
export const code = (text) => h("code", {}, text);
export const quiet = (...text) => h("span", { class: "quiet" }, ...text);
export const note = (...text) => h("div", { class: "note" }, ...text);

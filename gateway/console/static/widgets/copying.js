import { h } from "../dom.js";
import { readersButton } from "./button.js";
import { toast } from "./dialogs.js";
import { code } from "./text.js";

/** Browsers offer the clipboard only over HTTPS and on localhost. */
export const copyButton = (text, label, kind) =>
  navigator.clipboard &&
  readersButton(label, () => navigator.clipboard.writeText(text).then(() => toast("Copied.")), kind);

export const copyable = (text, label) => [h("p", {}, code(text)), h("p", {}, copyButton(text, label))];

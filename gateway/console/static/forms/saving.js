// Saves an edit of a definition that someone else may have changed meanwhile.

import { call, get } from "../api.js";
import { h } from "../dom.js";
import { choose, forcing } from "../widgets.js";
import { changes, merged } from "./documents.js";
import { fieldFor, fieldsOf, opened, shown } from "./layout.js";

function inWords(value) {
  if (value == null) return "blank";
  if (typeof value === "object")
    return (
      Object.entries(value)
        .filter(([key]) => key !== "password")
        .map(([, each]) => inWords(each))
        .join(", ") || "blank"
    );
  return String(value);
}

function difference(field, mine, theirs) {
  const say = (value) => field.options?.get?.(value ?? field.default) ?? inWords(value);
  return h("li", {}, h("strong", {}, field.label), ` is now “${say(theirs)}”. Yours is “${say(mine)}”.`);
}

/** Resolves to "mine" or "theirs". */
async function chooseSide(conflicts, fields) {
  const told = conflicts.map(({ path, mine, theirs }) =>
    // Only a connection's type sets whole documents apart, and those may hold secrets.
    path
      ? difference(fieldFor(fields, path) ?? { label: path }, mine, theirs)
      : difference(fieldFor(fields, "type"), mine.type, theirs.type),
  );
  const text = [h("ul", {}, told), h("p", {}, "Your other changes, and theirs, are kept either way.")];
  const side = await choose("Someone else has changed this too", text, [
    { value: "theirs", label: "Keep theirs" },
    { value: "mine", label: "Save mine", kind: "primary" },
  ]);
  if (!side) throw new Error("Nothing was saved.");
  return side;
}

/** `base` has the `document` that the form began with and its `etag`, and `mine` is what the form shows now. */
export async function saveEdit(path, layout, base, mine) {
  const before = shown(layout, base.document);
  try {
    const body = changes(before, mine);
    return await forcing((query) => call("PATCH", path, { body, query, etag: base.etag }));
  } catch (problem) {
    if (problem.status !== 412) throw problem;
  }
  const reply = await get(path);
  const latest = { document: opened(layout, reply), etag: reply.etag };
  const join = (settle) => merged(before, mine, shown(layout, latest.document), settle);
  const conflicts = [];
  join((conflict) => conflicts.push(conflict));
  const side = conflicts.length > 0 && (await chooseSide(conflicts, fieldsOf(layout, mine)));
  return saveEdit(
    path,
    layout,
    latest,
    join((conflict) => conflict[side]),
  );
}

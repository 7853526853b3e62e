// Changes that the server may refuse, or want confirmed.

import { call } from "../api.js";
import { h } from "../dom.js";
import { go } from "../route.js";
import { button } from "./button.js";
import { ask } from "./dialogs.js";
import { useList } from "./uses.js";

/** By the code of a refusal that `force` overrules: the question, what would follow, and the answer. */
const FORCINGS = {
  files_waiting: ["Give up these files?", "They will be skipped, and never get there.", "Give them up"],
  temporary_files: ["Leave temporary files behind?", "They will stay there.", "Leave them"],
  numbers_would_repeat: ["Repeat numbers?", "", "Repeat them"],
  window_would_move: ["Move the export's window?", "", "Move it"],
};

/** Makes a change, and if the server wants it forced, asks first. */
export async function forcing(change) {
  try {
    return await change({ guard_failed: true });
  } catch (problem) {
    if (!FORCINGS[problem.code]) throw problem;
    const [title, outcome, label] = FORCINGS[problem.code];
    if (await ask(title, `${problem.document.reason} ${outcome}`, label, "danger"))
      return change({ force: true });
    throw new Error("Nothing was changed.");
  }
}

async function remove(things, thing) {
  if (!(await ask(`Delete ${thing.name}?`, "This can't be undone.", "Delete", "danger"))) return;
  try {
    await forcing((query) => call("DELETE", `/${things}/${thing.id}`, { query }));
  } catch (problem) {
    if (problem.code !== "in_use") throw problem;
    return ask("Nothing was deleted", [h("p", {}, problem.message), useList(problem.document.used_by)]);
  }
  go(`/${things}`);
}

export const deleteButton = (things, thing) => button("Delete", () => remove(things, thing), "danger");

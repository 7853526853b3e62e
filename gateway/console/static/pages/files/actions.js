// The buttons for the actions that the API lists for a file.

import { address, items, post } from "../../api.js";
import { h } from "../../dom.js";
import { ask, button, choose, dialog, go, link, toast } from "../../widgets.js";
import { capital } from "../../words.js";
import { askWithReason, paragraphs } from "./questions.js";

const OUTCOMES = {
  resend: ({ target }) => `It will be queued for ${target}.`,
  confirm: ({ target }) => `This records that ${target} has it.`,
  dismiss: ({ target }) => `The answer from ${target} will no longer need attention. Nothing is sent.`,
  reimport: () => "It is loaded with the import's present settings.",
  unpack: () => "It is tried with the job's present keys and settings.",
  skip: ({ step, target }) =>
    target
      ? `It will no longer wait for ${target}.`
      : `It will not be ${step === "import" ? "loaded" : "sent on"}.`,
};
const IF_EXISTS = [
  { value: "overwrite", label: "Overwrite it" },
  { value: "rename", label: "Use a new name", kind: "primary" },
];
const NUMBERS = [
  { value: "new", label: "Give it a new number" },
  { value: "same", label: "Keep its number", kind: "primary" },
];

async function askAboutNumber(title, { target, warning }, seq) {
  const question = `Under its number, ${seq}, it overwrites a file of that name that ${target} may still have.`;
  const choice = await choose(title, paragraphs(warning, question), NUMBERS);
  return choice && (choice === "new" ? { target, new_seq: true } : { target, if_exists: "overwrite" });
}

async function askAboutResend(file, offer, label) {
  const { target, warning } = offer;
  const state = file.states.find((each) => each.target === target);
  if (!state) {
    const text = paragraphs(`${target} has not had this file. It will be queued.`, warning);
    return (await ask(`Send ${file.name} to ${target}?`, text, "Send")) && { target };
  }
  const title = `${label} ${file.name}?`;
  const mayBeThere =
    ["delivered", "unconfirmed"].includes(state.status) || state.error?.code === "name_taken";
  if (!mayBeThere)
    return (await ask(title, paragraphs(OUTCOMES.resend(offer), warning), label)) && { target };
  const numbered = file.deliveries.findLast((each) => each.target === target && each.seq !== null);
  if (numbered) return askAboutNumber(title, offer, numbered.seq);
  const question = `If ${target} still has a file of this name, what should happen?`;
  const if_exists = await choose(title, paragraphs(warning, question), IF_EXISTS);
  return if_exists && { target, if_exists };
}

/** Resolves to the request's body, or to nothing if the person thought better of it. */
async function askAbout(file, offer, label) {
  const { action, step, target, warning } = offer;
  if (action === "resend") return askAboutResend(file, offer, label);
  const question = [`${label} ${file.name}?`, paragraphs(OUTCOMES[action](offer), warning), label];
  if (action === "dismiss") {
    const body = await askWithReason(...question);
    return body && { ...body, target };
  }
  if (!(await ask(...question))) return null;
  return target ? { target } : action === "skip" ? { step } : {};
}

export function actionButton(file, offer, refresh, label = capital(offer.action)) {
  return button(label, async () => {
    const body = await askAbout(file, offer, label);
    if (!body) return;
    const request = post(`/files/${file.id}/${offer.action}`, { ...body, seen: offer.seen });
    const { states } = await request.finally(refresh);
    const isAskedFor = states.some((state) => offer.target && state.target === offer.target && state.waiting);
    const done = {
      confirm: "Confirmed.",
      dismiss: "Dismissed.",
      skip: isAskedFor ? "A skip is asked for." : "Skipped.",
    };
    toast(done[offer.action] ?? "Queued.");
  });
}

async function chooseImport(previewBy) {
  const imports = await items("/imports");
  const entry = ({ id, name, table }) => h("li", {}, link(previewBy(id), name), `, into ${table}`);
  await dialog("Preview with which import?", (close) =>
    h(
      "div",
      { class: "stack" },
      h("h2", {}, "Preview with which import?"),
      h("p", {}, "This file's job has no import. A preview loads nothing."),
      imports.length ? h("ul", {}, imports.map(entry)) : link("/imports/new", "Make an import first"),
      h("div", { class: "actions" }, button("Cancel", close)),
    ),
  );
}

function downloadButton(file, warning) {
  const href = address(`/files/${file.id}/content`);
  if (!warning) return h("a", { class: "button", href, download: "" }, "Download");
  return button("Download", async () => {
    if (await ask(`Download ${file.name}?`, warning, "Download", "danger"))
      Object.assign(document.createElement("a"), { href, download: "" }).click();
  });
}

/** Those that belong to no step. */
export function wholeFileButton(file, { action, warning, import_id, import: name }) {
  if (action === "download") return downloadButton(file, warning);
  const previewBy = (id) => `/imports/${id}/preview?file_id=${file.id}`;
  return import_id
    ? button(`Preview with ${name}`, () => go(previewBy(import_id)))
    : button("Preview with an import", () => chooseImport(previewBy));
}

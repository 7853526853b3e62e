// Why a file is held, and the buttons that end the hold.

import { post } from "../../api.js";
import { h } from "../../dom.js";
import { alert, ask, button, cause, toast } from "../../widgets.js";
import { askWithReason, paragraphs } from "./questions.js";

const LATER_CHECKS = "Any later checks still apply.";

function releaseWords({ name, hold }, { target }) {
  if (target)
    return { label: `Release to ${target}`, title: `Release ${name} to ${target}?`, done: "Released." };
  if (hold.code === "approval")
    return {
      label: "Approve",
      outcome: `It goes on, with your name on it. ${LATER_CHECKS}`,
      done: "Approved.",
    };
  const outcome = hold.code === "unrouted" ? "It goes to the targets that now take it." : LATER_CHECKS;
  return { label: "Release", outcome, done: "Released." };
}

const WORDS = {
  release: releaseWords,
  recheck: ({ name }) => ({
    label: "Check again",
    title: `Check ${name} again?`,
    outcome: "It is put to the job's checks as they are now.",
    done: "Queued.",
  }),
  discard: () => ({ label: "Discard", kind: "danger", done: "Discarded." }),
};

export const endsHold = ({ action }) => action in WORDS;

function holdButton(file, offer, refresh) {
  const { action, target, warning, seen } = offer;
  const { label, title = `${label} ${file.name}?`, outcome, kind, done } = WORDS[action](file, offer);
  const act = async () => {
    const text = paragraphs(warning, outcome);
    const body = await (action === "recheck" ? ask : askWithReason)(title, text, label, kind);
    if (!body) return;
    await post(`/files/${file.id}/${action}`, { ...body, ...(target && { target }), seen }).finally(refresh);
    toast(done);
  };
  return button(label, act, kind);
}

export const holdAlert = (file, refresh) =>
  alert(
    "warn hold",
    h(
      "div",
      {},
      h("strong", {}, "This file is held."),
      cause({ ...file.hold, advice: file.hold_advice }),
      file.cannot_release && h("p", {}, h("strong", {}, file.cannot_release)),
    ),
    h(
      "div",
      { class: "actions" },
      file.actions.filter(endsHold).map((offer) => holdButton(file, offer, refresh)),
    ),
  );

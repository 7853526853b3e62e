// Resending or skipping the ticked files, or else all that pass the filters. The dry run shows first.

import { items, post } from "../../api.js";
import { Component, h } from "../../dom.js";
import { refreshAll } from "../../live.js";
import { ask, button, dialog, table, toast } from "../../widgets.js";
import { capital, count } from "../../words.js";

const IF_EXISTS = {
  "": "Follow the target's own rule",
  overwrite: "Overwrite it",
  rename: "Use a new name",
  skip: "Skip the file",
};
const DONE = { resend: "queued", skip: "skipped" };

const select = (label, options, value, change) =>
  h(
    "label",
    { class: "field" },
    label,
    h(
      "select",
      { value, onChange: ({ target }) => change(target.value) },
      Object.entries(options).map(([value, text]) => h("option", { value }, text)),
    ),
  );

const outcomes = (rows) =>
  h(
    "div",
    { class: "outcomes", tabindex: 0, role: "region", "aria-label": "Each file" },
    table(rows, {
      File: (item) => item.name ?? `File ${item.id}`,
      What: (item) => capital(item.outcome),
      Why: (item) => item.reason ?? item.warning,
    }),
  );

class Plan extends Component {
  state = { place: 0, if_exists: "", even_if_delivered: false, plan: null, problem: null };
  #asked = 0;

  componentDidMount() {
    this.#choose({});
  }

  async #choose(changes) {
    const { action, selection, places } = this.props;
    const { place, if_exists, even_if_delivered } = { ...this.state, ...changes };
    const body = {
      ...selection,
      ...places[place],
      ...(if_exists && { if_exists }),
      ...(even_if_delivered && { even_if_delivered }),
    };
    const turn = ++this.#asked;
    this.setState({ ...changes, plan: null, problem: null });
    const outcome = await post(`/files/${action}`, { ...body, dry_run: true }).then(
      (plan) => ({ plan, body }),
      (problem) => ({ problem }),
    );
    if (turn === this.#asked) this.setState(outcome);
  }

  #resendChoices({ if_exists, even_if_delivered }) {
    const onChange = ({ target }) => this.#choose({ even_if_delivered: target.checked });
    return [
      select("If its name is taken", IF_EXISTS, if_exists, (if_exists) => this.#choose({ if_exists })),
      h(
        "label",
        { class: "actions" },
        h("input", { type: "checkbox", checked: even_if_delivered, onChange }),
        "Also send what the target has had already",
      ),
    ];
  }

  render({ action, title, places, close, perform }, { place, plan, body, problem }) {
    const names = places.map(({ target, step }) => target ?? `The step ${step}`);
    const go = () => perform({ ...body, seen: plan.seen }).then(close);
    return h(
      "div",
      { class: "stack bulk" },
      h("h2", {}, title),
      select(action === "resend" ? "To" : "At", names, place, (place) => this.#choose({ place })),
      action === "resend" && this.#resendChoices(this.state),
      problem && h("div", { class: "alert bad", role: "alert" }, problem.message),
      !problem && h("p", { role: "status" }, plan ? summary(action, plan) : "Looking at the files…"),
      plan && outcomes(plan.items),
      h(
        "div",
        { class: "actions" },
        button("Cancel", () => close("")),
        plan?.chosen > 0 && button(`${capital(action)} ${count(plan.chosen, "file")}`, go, "primary"),
      ),
    );
  }
}

const summary = (action, { chosen, left }) =>
  `Nothing is done yet. ${count(chosen, "file")} would be ${DONE[action]}, and ${left} left.`;

/** The targets and steps at which any of the files offers the action. */
function placesOf(action, files, onlyTarget) {
  const offers = files.flatMap((file) => file.actions).filter((offer) => offer.action === action);
  const places = offers
    .filter(({ target }) => !onlyTarget || target === onlyTarget)
    .map(({ target, step }) => (target ? { target } : { step }));
  return [...new Map(places.map((place) => [JSON.stringify(place), place])).values()];
}

async function begin(action, query, ticked) {
  const filter = Object.fromEntries(Object.entries(query).filter(([name]) => name !== "page"));
  const title = `${capital(action)} ${ticked.size ? "the ticked files" : "the files that pass the filters"}?`;
  if (!ticked.size && Object.keys(filter).every((name) => name === "target"))
    return ask(`Which files?`, "Tick some files first, or filter the list by a status, a name or days.");
  const files = ticked.size ? [...ticked.values()] : await items("/files", filter);
  const places = placesOf(action, files, filter.target);
  if (!places.length)
    return ask(title, `None of them can be ${action === "skip" ? "skipped" : "resent"} now.`);

  let done = null;
  const perform = async (body) => {
    done = await post(`/files/${action}`, body);
    done.missed = done.items.filter((item) => item.reason && item.id in body.seen);
    ticked.clear();
    toast(`${count(done.chosen, "file")} ${DONE[action]}.`);
    refreshAll();
  };
  const selection = ticked.size ? { ids: [...ticked.keys()] } : { filter };
  await dialog(title, (close) => h(Plan, { action, title, selection, places, close, perform }));
  if (done?.missed.length) await ask("Some files had changed, and were left", outcomes(done.missed));
}

/** `ticked` maps ids to files. */
export const bulkButtons = (query, ticked) =>
  ["resend", "skip"].map((action) => button(`${capital(action)}…`, () => begin(action, query, ticked)));

export function tickBox(file, ticked) {
  if (ticked.has(file.id)) ticked.set(file.id, file); // So that its actions are those of the latest look.
  return h("input", {
    type: "checkbox",
    "aria-label": `Tick ${file.name}`,
    checked: ticked.has(file.id),
    onChange: ({ target }) => (target.checked ? ticked.set(file.id, file) : ticked.delete(file.id)),
  });
}

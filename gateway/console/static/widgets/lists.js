// Lists whose page and filters are kept in the address.

import { get } from "../api.js";
import { h } from "../dom.js";
import { live } from "../live.js";
import { changeQuery, currentRoute } from "../route.js";
import { capital } from "../words.js";
import { readersButton } from "./button.js";

/** One page of a list that stays current, with buttons for the other pages. `query` goes to the API. */
export function pages(path, query, draw, enrich = async (rows) => rows) {
  // The API only pages forwards, so the address keeps the cursor of each page up to this one.
  const cursors = currentRoute().query.page?.split(",") ?? [];
  const load = async () => {
    const page = await get(path, { limit: 25, ...query, page: null, cursor: cursors.at(-1) });
    return { rows: await enrich(page.items), next: page.next };
  };
  const turnTo = (chosen) => () => changeQuery({ page: chosen.join(",") });
  return live(load, ({ rows, next }, refresh) => [
    draw(rows, refresh),
    Boolean(next || cursors.length) &&
      h(
        "div",
        { class: "actions pager" },
        cursors.length > 0 && readersButton("Previous", turnTo(cursors.slice(0, -1))),
        next && readersButton("Next", turnTo([...cursors, next])),
      ),
  ]);
}

const setFilters = (changes) => changeQuery({ ...changes, page: null });

/** A row of `searchBox`, `choice` and `chip`. */
export function filters(...controls) {
  const apply = (event) => {
    event.preventDefault();
    setFilters(Object.fromEntries(new FormData(event.currentTarget)));
  };
  return h(
    "form",
    { class: "actions filters", role: "search", onSubmit: apply, onChange: apply },
    ...controls,
  );
}

export const searchBox = (label, query) => [
  h("input", {
    type: "search",
    name: "search",
    value: query.search ?? "",
    placeholder: label,
    "aria-label": label,
  }),
  h("button", {}, "Search"),
];

/** `options` is a list of values, or maps each to its text. */
export function choice(name, label, options, query) {
  const texts = Array.isArray(options)
    ? Object.fromEntries(options.map((each) => [each, capital(each)]))
    : options;
  const chosen = query[name] ?? "";
  const all = [["", label], ...Object.entries({ ...(chosen && { [chosen]: chosen }), ...texts })];
  return h(
    "select",
    { name, "aria-label": label, value: chosen },
    all.map(([value, text]) => h("option", { value }, text)),
  );
}

/** Shows a filter that a link has set, such as one job's id, and takes it off. */
export const chip = (name, text) =>
  h(
    "button",
    {
      type: "button",
      class: "chip",
      "aria-label": `Remove the filter: ${text}`,
      onClick: () => setFilters({ [name]: null }),
    },
    text,
    " ×",
  );

// A list's first and last day, and the whole list as a file.

import { address } from "../api.js";
import { h } from "../dom.js";
import { changeQuery } from "../route.js";

const two = (number) => String(number).padStart(2, "0");

/** The day of the viewer's calendar in which a moment lies. */
function dayOf(milliseconds) {
  const date = new Date(milliseconds);
  return Number.isNaN(milliseconds)
    ? ""
    : `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;
}

function midnight(day, daysLater) {
  const [year, month, date] = day.split("-").map(Number);
  return new Date(year, month - 1, date + daysLater).toISOString();
}

function dayInput(label, name, daysLater, attributes) {
  const onChange = (event) => {
    event.stopPropagation();
    // A year that is still being typed, such as 0020, is not valid yet.
    const { value, validity } = event.target;
    if (validity.valid) changeQuery({ [name]: value && midnight(value, daysLater), page: null });
  };
  const onBlur = ({ target }) => {
    target.ariaInvalid = target.validity.valid ? null : "true";
  };
  return h(
    "label",
    { class: "actions" },
    label,
    h("input", { type: "date", onChange, onBlur, ...attributes }),
  );
}

/** Both days count, in the viewer's time zone. The address keeps moments, so it means the same to everyone. */
export function days({ since, until }) {
  const [first, last] = [dayOf(Date.parse(since)), dayOf(Date.parse(until) - 1)];
  const [min, max] = ["1970-01-01", "2999-12-31"];
  return [
    dayInput("First day", "since", 0, { value: first, min, max: last || max }),
    dayInput("Last day", "until", 1, { value: last, min: first || min, max }),
  ];
}

export const csvLink = (path, query) =>
  h(
    "a",
    { class: "button", href: address(path, { ...query, page: null, format: "csv" }), download: "" },
    "Download CSV",
  );

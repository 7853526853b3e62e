// The sections of a job's `checks`: one for each, in the order in which a file meets them.

import { button } from "../widgets.js";
import { write } from "./documents.js";
import { field } from "./layout.js";

const settingsByType = (at, known) => ({
  scan: known.connectionField(`${at}.connection`, "scanner"),
  http: known.connectionField(`${at}.connection`, "checker"),
  command: [
    field(`${at}.program`, "Program"),
    field(`${at}.args`, "Arguments", { rows: 2 }),
    field(`${at}.timeout`, "Time limit"),
  ],
  size: [field(`${at}.min`, "At least"), field(`${at}.max`, "At most")],
  duplicate: field(`${at}.within`, "Within"),
});

const focusOn = (position) =>
  requestAnimationFrame(() => document.getElementById(`field-checks.${position}.type`)?.focus());

function checkSection(form, position, known) {
  const at = `checks.${position}`;
  const moveTo = (place) => () => {
    form.edit(({ checks }) => checks.splice(place, 0, ...checks.splice(position, 1)));
    focusOn(place);
  };
  // A scanner's connection is of no use to an HTTP check.
  const onChange = (job) => write(job, `${at}.connection`, undefined);
  return {
    title: `Check ${position + 1}`,
    item: at,
    actions: [
      position > 0 && button("Move up", moveTo(position - 1)),
      position < form.value("checks").length - 1 && button("Move down", moveTo(position + 1)),
      button("Remove", () => form.edit(({ checks }) => checks.splice(position, 1))),
    ],
    fields: [
      field(`${at}.type`, "Kind of check", { onChange, help: "" }),
      settingsByType(at, known)[form.value(`${at}.type`)],
    ],
  };
}

export function checkSections(form, known) {
  const checks = form.value("checks");
  const position = checks.length;
  const add = () => {
    form.edit((job) => write(job, `checks.${position}`, {}));
    focusOn(position);
  };
  return [
    checks.map((_, each) => checkSection(form, each, known)),
    {
      title: "Checks",
      text: "Each file must pass them in order. One that is refused is held, until someone releases or discards it.",
      actions: button("Add a check", add),
    },
  ];
}

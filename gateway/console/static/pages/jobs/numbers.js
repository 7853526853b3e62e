// Setting the number that a target's next file gets.

import { call } from "../../api.js";
import { form } from "../../forms/form.js";
import { field } from "../../forms/layout.js";
import { refreshAll } from "../../live.js";
import { button, dialog, forcing, note, toast } from "../../widgets.js";

function askForNumber(job, { name: target, next_seq }) {
  const title = `The next number for ${target}`;
  const help = `It is now ${next_seq}. Change it only if the partner expects another.`;
  return dialog(title, (close) =>
    form({
      describe: () => ({ title, fields: [field("next_seq", "Next number", { isNumber: true, help })] }),
      label: "Set it",
      cancel: button("Cancel", close),
      async submit(typed) {
        const body = { ...typed, target };
        await forcing(({ force }) => call("PUT", `/jobs/${job.id}/next-seq`, { body, query: { force } }));
        close();
        toast(`The next number is ${typed.next_seq}.`);
        await refreshAll();
      },
    }),
  );
}

export const nextNumber = (job, target) => [
  note(`Next number: ${target.next_seq}`, target.sequence?.reset === "daily" && ", counted daily"),
  button("Set the next number", () => askForNumber(job, target)),
];

import { heading, link } from "../widgets.js";
import { definitionForm } from "./definition.js";
import { field } from "./layout.js";
import { ownerField } from "./owner.js";

export async function counterForm(existing) {
  const fields = [field("name", "Name"), await ownerField(existing)];
  return [
    heading(existing ? `Edit ${existing.name}` : "New counter", { above: link("/counters", "Counters") }),
    await definitionForm("counters", existing, {
      schema: "Counter",
      describe: () => ({ title: "Counter", fields }),
    }),
  ];
}

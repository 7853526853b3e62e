import { items } from "../api.js";
import { heading, link } from "../widgets.js";
import { definitionForm } from "./definition.js";
import { field } from "./layout.js";

export async function teamForm(existing) {
  const people = (await items("/users", { active: true })).map((user) => user.name).sort();
  const fields = [
    field("name", "Name"),
    field("email", "Mail address"),
    field("members", "Members", { options: people, wide: true }),
  ];
  return [
    heading(existing ? `Edit ${existing.name}` : "New team", { above: link("/teams", "Teams") }),
    await definitionForm("teams", existing, { schema: "Team", describe: () => ({ title: "Team", fields }) }),
  ];
}

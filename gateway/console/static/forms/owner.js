import { isAdmin, session } from "../api.js";
import { mayUse, ownerOptions, owners, takers } from "../owners.js";
import { field } from "./layout.js";

/**
 * The `field` that chooses a definition's owner, or false for a member of no team.
 * `chosen(form)` gives that owner, who tells what they `own` and `mayUse` of a list.
 */
export async function ownerChoice(existing) {
  const all = await owners();
  const named = (name) => all.find((each) => each.name === name);
  const present = named(existing?.owner);
  const offered = all.filter((each) => each === present || takers([each], present).length > 0);
  const options = { options: ownerOptions(offered), default: session.user.name };
  return {
    field: (isAdmin() || all.length > 1) && field("owner", "Owner", options),
    chosen(form) {
      const name = form.value("owner") ?? session.user.name;
      const owner = named(name) ?? { name, teams: [] }; // A draft may name one who has gone.
      return {
        ...owner,
        own: (things) => things.filter((each) => each.owner === name),
        mayUse: (connections) => connections.filter((each) => mayUse(owner, each)),
      };
    },
  };
}

export const ownerField = async (existing) => (await ownerChoice(existing)).field;

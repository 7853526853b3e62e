import { get, isAdmin } from "../../api.js";
import { card, empty, linkButton, useList } from "../../widgets.js";

export async function ownedCard(owner) {
  const owned = await get(`${owner.path}/uses`);
  return card("Owns", owned.items.length > 0 ? useList(owned) : empty("Nothing"));
}

/** Also for one who owns nothing, as agents' tokens and the history of deleted jobs move too. */
export const handOverButton = (owner) =>
  (isAdmin() || owner.teams.length > 0) && linkButton(`${owner.path}/hand-over`, "Hand over");

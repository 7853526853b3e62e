// Users and teams, as the owners of things.

import { isAdmin, items } from "./api.js";

export const userAsOwner = (user) => ({ ...user, path: `/users/${user.id}` });
export const teamAsOwner = (team) => ({
  ...team,
  path: `/teams/${team.id}`,
  role: "team",
  active: true,
  teams: [],
});

/** Those whom the user may see, and so for a member themselves and their teams. Users come first. */
export async function owners(query) {
  const [users, teams] = await Promise.all([items("/users", query), items("/teams", query)]);
  const byName = (one, other) => one.name.localeCompare(other.name);
  return [...users.sort(byName).map(userAsOwner), ...teams.sort(byName).map(teamAsOwner)];
}

export const ownerNamed = async (name) => (await owners({ name }))[0];

export const isTeam = (owner) => owner.role === "team";

/** Those of `all` to whom the user may give what `giver` owns, or something new. */
export function takers(all, giver) {
  if (giver && isTeam(giver) && !isAdmin()) return [];
  const mayOwn = ({ role, active }) => active && ["admin", "member", "team"].includes(role);
  return all.filter((each) => mayOwn(each) && each.name !== giver?.name);
}

export const mayUse = (owner, connection) =>
  owner.role === "admin" || [owner.name, ...owner.teams].some((name) => connection.users.includes(name));

/** For a field's `options`. */
export const ownerOptions = (all) =>
  new Map(all.map((each) => [each.name, isTeam(each) ? `${each.name} (team)` : each.name]));

/** To whom a connection can be lent. Admins need no loan. */
export const borrowers = async () =>
  ownerOptions((await owners()).filter(({ role, active }) => active && ["member", "team"].includes(role)));

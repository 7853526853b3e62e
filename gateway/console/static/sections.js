// The console's sections, and which roles each page is for.

import { session } from "./api.js";

const ADMINS = ["admin"];
const WRITERS = [...ADMINS, "member"];
const READERS = [...WRITERS, "auditor"];
const ANYONE = [...READERS, "monitor"];

export const MENU = [
  ["/", "Overview", ANYONE],
  ["/jobs", "Jobs", READERS],
  ["/files", "Files", READERS],
  ["/runs", "Runs", READERS],
  ["/connections", "Connections", READERS],
  ["/imports", "Imports", READERS],
  ["/counters", "Counters", READERS],
  ["/keys", "Keys", READERS],
  ["/teams", "Teams", READERS],
  ["/users", "Users", [...ADMINS, "auditor"]],
  ["/audit", "Audit log", [...ADMINS, "auditor"]],
  ["/maintenance", "Maintenance", ADMINS],
];

/** The pages that are for other roles than the rest of their section. The first pattern that fits counts. */
const OWN_ROLES = [
  [/^\/(connections|users|teams)\/(new.*|:id\/edit)$/, ADMINS],
  [/^\/teams\/:id\/hand-over$/, ADMINS],
  [/^\/users\/:id$/, ANYONE],
  [/\/(new|generate|edit|share|hand-over)$/, WRITERS],
  [/\/(preview|rejects)$/, WRITERS], // They show what a file holds.
];

export const sectionOf = (path) => `/${path?.split("/")[1]}`;

/** `/jobs/:id` for `/jobs/7?page=2`. */
export const routeOf = (address) => address.split("?")[0].replace(/\d+/, ":id");

export function rolesFor(address) {
  const route = routeOf(address);
  const own = OWN_ROLES.find(([pattern]) => pattern.test(route));
  return own?.[1] ?? MENU.find(([path]) => path === sectionOf(route))?.[2] ?? WRITERS;
}

export const mayOpen = (address) => rolesFor(address).includes(session.user?.role);

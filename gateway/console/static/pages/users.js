import { get, isAdmin, session } from "../api.js";
import { passwordForm, userForm } from "../forms/user.js";
import { live, refreshAll } from "../live.js";
import { userAsOwner } from "../owners.js";
import { mayOpen } from "../sections.js";
import {
  badge,
  card,
  columns,
  deleteButton,
  heading,
  link,
  linkButton,
  pages,
  quiet,
  table,
  toast,
} from "../widgets.js";
import { capital } from "../words.js";
import { activeButton, mayDisable } from "./owners/disabling.js";
import { handOverButton, ownedCard } from "./owners/owned.js";
import { newTokenForm, tokenList } from "./tokens.js";

const standing = (user) => !user.active && badge("disabled");

async function index() {
  const draw = (users) =>
    table(users, {
      User: (user) => [link(`/users/${user.id}`, user.name), " ", standing(user)],
      Mail: (user) => user.email ?? quiet("none"),
      Role: (user) => capital(user.role),
      Teams: (user) => user.teams.join(", ") || quiet("none"),
    });
  return [
    heading("Users", { actions: linkButton("/users/new", "New user", "primary") }),
    card(null, await pages("/users", {}, draw)),
  ];
}

const userHeading = (user) =>
  heading(user.name, {
    above: mayOpen("/users") && link("/users", "Users"),
    beside: standing(user),
    below: [capital(user.role), user.email, user.teams.length > 0 && `In ${user.teams.join(", ")}`]
      .filter(Boolean)
      .join(" · "),
    actions: [
      linkButton(`/users/${user.id}/edit`, "Edit"),
      handOverButton(user),
      isAdmin() && [activeButton(user, refreshAll), deleteButton("users", user)],
    ],
  });

async function show({ id }) {
  const load = async () => userAsOwner(await get(`/users/${id}`));
  const user = await load();
  const isSelf = user.id === session.user.id;
  const [owned, tokens, tokenForm] = await Promise.all([
    mayOpen("/jobs") && ownedCard(user),
    tokenList(user),
    newTokenForm(user),
  ]);
  const mayHavePassword = !(isSelf && session.uses_sign_on);
  const password = { title: "Password", needsCurrent: isSelf, done: () => toast("The password is set.") };
  const draw = (now) => [
    userHeading(now),
    tokens,
    now.active && (isSelf || isAdmin()) && columns(tokenForm, mayHavePassword && passwordForm(now, password)),
    owned,
  ];
  return live(load, draw, 10000);
}

async function edit({ id }) {
  const user = await get(`/users/${id}`);
  return userForm(user, (typed) => !user.active || typed.active !== false || mayDisable(user));
}

export const routes = {
  "/users": index,
  "/users/new": () => userForm(),
  "/users/:id": show,
  "/users/:id/edit": edit,
};

// Disabling a user, after saying what that ends.

import { get, items, patch, session } from "../../api.js";
import { h } from "../../dom.js";
import { ask, button, quiet, toast, useList } from "../../widgets.js";

const SCOPES = {
  api: () => "for the API",
  agent: () => "for a site agent",
  upload: (job) => `for uploads to ${job}`,
};

const tokenItem = ({ name, scope, job }) => h("li", {}, name, " ", quiet(SCOPES[scope](job)));

export async function mayDisable({ id, name }) {
  const [all, owned] = await Promise.all([items(`/users/${id}/tokens`), get(`/users/${id}/uses`)]);
  const tokens = all.filter((token) => !token.expired);
  const text = [
    h("p", {}, "They are signed out at once, and can't sign in again."),
    tokens.length > 0 && [
      h("p", {}, "These tokens end for good:"),
      h("ul", { class: "uses" }, tokens.map(tokenItem)),
    ],
    tokens.some((token) => token.scope !== "api") &&
      h("p", {}, h("strong", {}, "Partners' and agents' tokens go on working only if you hand over first.")),
    owned.items.length > 0 && [
      h("p", {}, "They still own these. Their jobs go on, and the admins get their mail."),
      useList(owned),
    ],
  ];
  return ask(`Disable ${name}?`, text, "Disable", "danger");
}

export function activeButton(user, refresh) {
  const setActive = async (active) => {
    if (!active && !(await mayDisable(user))) return;
    await patch(`/users/${user.id}`, { active });
    toast(`${active ? "Enabled" : "Disabled"} ${user.name}.`);
    await refresh();
  };
  if (!user.active) return button("Enable", () => setActive(true));
  return user.id !== session.user.id && button("Disable", () => setActive(false), "danger");
}

// The form of a connection, laid out from the settings that the API lists for each type.

import { connectionTypes } from "../api.js";
import { borrowers } from "../owners.js";
import { heading, link } from "../widgets.js";
import { definitionForm } from "./definition.js";
import { field } from "./layout.js";
import { KEPT, removalField } from "./secrets.js";

const secretsOf = (type) => type.settings.filter((setting) => setting.secret);

function removalSection(type, stored) {
  const declared = (name) => secretsOf(type).find((setting) => setting.name === name);
  const fields = stored
    .filter((name) => !declared(name)?.required)
    .map((name) =>
      declared(name) ? removalField(name) : removalField(name, "This type has none, so it must go."),
    );
  return fields.length > 0 && { title: "Stored secrets", fields };
}

function look({ kind, secret, generates }, existing) {
  if (generates) return { type: "sshKey", replaces: existing?.key_fingerprint };
  if (kind === "long_text") return { type: "area" };
  if (kind === "line" && secret) return { type: "text", wide: true }; // A URL is too long to type unseen.
  return { wide: kind === "list" };
}

export async function connectionForm(existing) {
  const [types, options] = await Promise.all([connectionTypes(), borrowers()]);
  // Of secrets that can't be read, any may be set.
  const stored = existing?.secrets_unreadable
    ? secretsOf(types[existing.type]).map((each) => each.name)
    : (existing?.secrets ?? []);
  const ifStored = existing?.secrets_unreadable ? "Enter it anew: what is stored can't be read." : KEPT;
  const place = (setting) =>
    field(setting.name, setting.label, {
      ...look(setting, existing),
      note: stored.includes(setting.name) && ifStored,
    });
  const users = field("users", "Members and teams", {
    options,
    none: "There are no members or teams yet.",
    wide: true,
  });

  function describe({ value }) {
    const type = types[value("type")];
    return [
      {
        title: "Connection",
        fields: [
          field("name", "Name"),
          field("type", "Type"),
          type.settings.filter((each) => !each.advanced).map(place),
        ],
        more: type.settings.filter((each) => each.advanced).map(place),
      },
      removalSection(type, stored),
      { title: "Who may use it", fields: [users] },
    ];
  }

  return [
    heading(existing ? `Edit ${existing.name}` : "New connection", {
      above: link("/connections", "Connections"),
    }),
    await definitionForm("connections", existing, {
      schema: "Connection",
      initial: { type: Object.keys(types)[0] },
      describe,
    }),
  ];
}

import { call, post } from "../api.js";
import { heading, link } from "../widgets.js";
import { definitionForm } from "./definition.js";
import { form } from "./form.js";
import { field } from "./layout.js";
import { labelsOf } from "./schemas.js";

export async function userForm(existing, maySave) {
  const fields = [
    field("name", "Name"),
    field("email", "Mail address"),
    field("role", "Role"),
    field("active", "Active"),
  ];
  return [
    heading(existing ? `Edit ${existing.name}` : "New user", { above: link("/users", "Users") }),
    await definitionForm("users", existing, {
      schema: "User",
      maySave,
      describe: () => ({ title: "User", fields }),
    }),
  ];
}

export function passwordForm(user, { needsCurrent, title, done }) {
  const check = ({ password, again }) => password !== again && "The two passwords differ.";
  const fields = [
    needsCurrent &&
      field("current", "Present password", { type: "password", autocomplete: "current-password" }),
    field("password", "New password", { type: "password" }),
    field("again", "Repeat the password", { type: "password", check }),
  ];
  return form({
    schema: "Password",
    label: "Set password",
    clears: true,
    describe: () => ({ title, fields }),
    submit: ({ current, password }) =>
      call("PUT", `/users/${user.id}/password`, { body: { current, password } }).then(done),
  });
}

const UNFITTING_SCOPES = { team: ["api"], auditor: ["agent", "upload"], monitor: ["upload"] };

async function scopeField(owner) {
  const all = [...(await labelsOf("Token", "scope"))];
  const options = new Map(all.filter(([scope]) => !UNFITTING_SCOPES[owner.role]?.includes(scope)));
  return (
    options.size > 1 &&
    field("scope", "Scope", { options, ...(!options.has("api") && { default: null, isRequired: true }) })
  );
}

/** Makes an upload token for `job`; or else a token of any scope, with a choice among `jobs` for uploads. */
export async function tokenForm(owner, { job, jobs = [], done }) {
  const fixed = job && { scope: "upload", job_id: job.id };
  const scope = !job && (await scopeField(owner));
  const options = new Map(jobs.map(({ id, name }) => [id, name]));
  return form({
    schema: "Token",
    label: "Make token",
    clears: true,
    describe: ({ value }) => ({
      title: "New token",
      fields: [
        field("name", "Token's name"),
        scope,
        value("scope") === "upload" && field("job_id", "Job", { options, isRequired: true }),
        field("expires_at", "Expires"),
      ],
    }),
    submit: async (body) => done(await post(`${owner.path}/tokens`, { ...body, ...fixed })),
  });
}

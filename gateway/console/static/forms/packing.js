// The fields of a source's `unpack` and a target's `pack`: a row of fields for each layer, and one to add the next.

import { detour } from "./definition.js";
import { read, write } from "./documents.js";
import { field } from "./layout.js";
import { KEPT } from "./secrets.js";

const MOST_LAYERS = 4;

/** Only a field that is on show is known to be a secret, and so kept out of the draft. */
const withoutStrayPassword = ({ password, ...layer }) =>
  password && layer.type === "zip" ? { ...layer, password } : layer;

function layerFields({ value }, path, label, fieldsByType) {
  const onChange = (job) =>
    write(
      job,
      path,
      read(job, path)
        .filter((layer) => layer.type)
        .map(withoutStrayPassword),
    );
  return Array.from({ length: Math.min(value(path).length + 1, MOST_LAYERS) }, (_, position) => {
    const at = `${path}.${position}`;
    return [
      field(`${at}.type`, position ? `Then ${label.toLowerCase()}` : label, { blank: "Nothing", onChange }),
      fieldsByType(at)[value(`${at}.type`)],
    ];
  });
}

function keyField(path, label, keys, suits, more) {
  const options = keys.filter(suits).map((key) => key.name);
  const note = options.length === 0 && detour("/keys/new", "Store one.");
  return field(path, label, { options, note, ...more });
}

const keysField = (path, label, keys, suits) => keyField(path, label, keys, suits, { type: "selects" });

const suffixField = (at) => field(`${at}.suffix`, "Suffix", { type: "suffix", words: { none: "" } });

const passwordFields = ({ value }, at) => [
  field(`${at}.has_password`, "Has a password", {
    type: "answer",
    help: "Saving without this tick removes a stored one.",
    onChange: (job) => write(job, `${at}.password`, undefined),
  }),
  Boolean(value(`${at}.has_password`)) && field(`${at}.password`, "Password", { help: KEPT }),
];

const textFields = (at) => [
  field(`${at}.line_ends`, "Line ends"),
  field(`${at}.from`, "From the encoding"),
  field(`${at}.to`, "To the encoding"),
  suffixField(at),
];

export const unpackFields = (form, keys) =>
  layerFields(form, "source.unpack", "Unpack", (at) => ({
    zip: [field(`${at}.encoding`, "Encoding of its names"), passwordFields(form, at)],
    gzip: suffixField(at),
    pgp: [
      !form.value(`${at}.detached`) && [
        keysField(`${at}.key`, "Decrypt with", keys, (key) => key.private),
        Boolean(form.value(`${at}.key`)) && field(`${at}.allow_no_integrity`, "Allow no integrity check"),
      ],
      keysField(`${at}.verify`, "Must be signed by", keys, (key) => key.can_sign),
      field(`${at}.detached`, "Detached signature"),
      suffixField(at),
    ],
    text: textFields(at),
  }));

export const packFields = (form, target, keys) =>
  layerFields(form, `${target}.pack`, "Pack", (at) => ({
    zip: [passwordFields(form, at), suffixField(at)],
    gzip: suffixField(at),
    pgp: [
      !form.value(`${at}.detached`) && keysField(`${at}.key`, "Encrypt to", keys, (key) => key.can_encrypt),
      keyField(`${at}.sign`, "Sign with", keys, (key) => key.private && key.can_sign),
      field(`${at}.detached`, "Detached signature"),
      field(`${at}.armor`, "ASCII armour"),
      suffixField(at),
    ],
    text: textFields(at),
  }));

// The kinds of input. A form's document holds what the API gave, until typing puts the typed text in its place.
//
// `draw(field, value, set, attributes)` makes the control.
// `saved(field, value)` is what the control shows, as the API takes it; or undefined if it is blank.
// `faults(field, value)`, if there is one, lists what can't be read at all.

import { h } from "../dom.js";

const MOST_ROWS = 16;

export const lines = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

const pairs = (options) => (Array.isArray(options) ? options.map((value) => [value, value]) : [...options]);

/** A kind of input whose value is written as text. */
function written({ control, format, parse, hint, misread }) {
  const textOf = (field, value) => {
    const word = Object.keys(field.words ?? {}).find((each) => field.words[each] === value);
    return word ?? (typeof value === "string" ? value : value == null ? "" : format(value));
  };
  /** Only an example says "e.g.". Anything else is what a blank box means. */
  const placeholder = (field) =>
    textOf(field, field.default) || field.blank || (field.example && `e.g. ${textOf(field, field.example)}`);
  return {
    hint,
    textOf,
    draw: (field, value, set, attributes) =>
      control(field, {
        ...attributes,
        value: textOf(field, value),
        placeholder: placeholder(field),
        spellcheck: false,
        onInput: ({ target }) => set(target.value || undefined),
      }),
    saved(field, value) {
      // Until it is typed in, a list keeps what lines can't show, such as a command's empty argument.
      if (field.type === "list" && Array.isArray(value) && value.length) return [...value];
      return textOf(field, value) ? parse(textOf(field, value), field) : undefined;
    },
    faults: (field, value) => misread?.(lines(textOf(field, value))),
  };
}

const box = (type) => (field, attributes) => [
  h("input", {
    ...attributes,
    type,
    autocapitalize: "off",
    autocomplete: field.autocomplete ?? (type === "password" ? "new-password" : "off"),
    list: field.suggestions && `${attributes.id}-list`,
  }),
  field.suggestions &&
    h(
      "datalist",
      { id: `${attributes.id}-list` },
      field.suggestions.map((each) => h("option", { value: each })),
    ),
];

function area(field, attributes) {
  const typedRows = Math.min(attributes.value.split("\n").length, MOST_ROWS);
  return h("textarea", { ...attributes, rows: Math.max(field.rows ?? 3, typedRows) });
}

/** Text that is not the number that it should be goes as it is, for the API to refuse. */
const scalar = (text, field) => (field.isNumber && /^\s*-?\d+(\.\d+)?\s*$/.test(text) ? Number(text) : text);

const FIXED_FIELD = /^(.+?)\s+(\d+)\s+(\d+)(?:\s+(\d+))?$/;
const MAPPING = /^(.*\S)\s*=\s*(\S.*)$/;

const unlike = (pattern, advice) => (typed) =>
  typed.filter((line) => !pattern.test(line)).map((line) => `“${line}”: ${advice}`);

function fixedField(line) {
  const [, name, start, width, scale = 0] = line.match(FIXED_FIELD) ?? [];
  return name ? { name, start: Number(start), width: Number(width), scale: Number(scale) } : line;
}

const mapping = (line) => line.match(MAPPING)?.slice(1) ?? [line, ""];

const repeatedHeaders = (typed) =>
  typed
    .map(mapping)
    .map(([header]) => header)
    .filter((header, position, all) => all.indexOf(header) < position)
    .map((header) => `“${header}” is on two lines.`);

const unlessDefault = (field, value) => (value === field.default ? undefined : (value ?? undefined));

const tickBox = (checked, onTick, attributes) =>
  h("input", { ...attributes, type: "checkbox", checked, onChange: ({ target }) => onTick(target.checked) });

const hasPart = (field, value) => value != null && typeof value === typeof field.ticked;

const pasted = written({ control: area, parse: String });
const SSH_KEY_KINDS = { ed25519: "Ed25519", rsa: "RSA" };

const INPUTS = {
  text: written({ control: box("text"), format: String, parse: scalar }),
  password: written({ control: box("password"), parse: String }),
  area: pasted,
  suffix: written({
    control: box("text"),
    parse: (text) => (text === "none" ? "" : text),
    hint: "Write none for no ending.",
  }),
  list: written({ control: area, format: (list) => list.join("\n"), parse: lines, hint: "One a line." }),

  fixedFields: written({
    control: area,
    format: (fields) =>
      fields
        .map(({ name, start, width, scale }) => [name, start, width, scale].filter(Boolean).join(" "))
        .join("\n"),
    parse: (text) => lines(text).map(fixedField),
    misread: unlike(FIXED_FIELD, "Write a name, a start and a width, like amount 8 12."),
    hint: "One a line: the name, the start, the width, and any implied decimals.",
  }),

  map: written({
    control: area,
    format: (map) =>
      Object.entries(map)
        .map((pair) => pair.join(" = "))
        .join("\n"),
    parse: (text) => Object.fromEntries(lines(text).map(mapping)),
    misread: (typed) => [
      ...unlike(MAPPING, "Write it as header = column.")(typed),
      ...repeatedHeaders(typed),
    ],
    hint: "One a line: header = column.",
  }),

  /** A field's number, or a start and a width. */
  position: written({
    control: box("text"),
    format: (place) => (place.start ? `${place.start} ${place.width}` : String(place)),
    parse(text) {
      const [, start, width] = text.match(/^\s*(\d+)[\s,]+(\d+)\s*$/) ?? [];
      return start ? { start: Number(start), width: Number(width) } : scalar(text, { isNumber: true });
    },
  }),

  /** A key that is pasted, or one for the server to make in place of the one that it `replaces`. */
  sshKey: {
    saved: (field, value) => (value?.generate ? value : pasted.saved(field, value)),
    draw(field, value, set, attributes) {
      const choice = (label, chosen) => h("button", { type: "button", onClick: () => set(chosen) }, label);
      if (value?.generate)
        return h(
          "div",
          { ...attributes, name: null, role: "status", class: `alert ${field.replaces ? "warn" : ""}` },
          h(
            "p",
            {},
            `Saving makes a new ${SSH_KEY_KINDS[value.generate]} key, and shows its public half. `,
            field.replaces && "It erases the stored key, so logins fail until the partner has the new one.",
          ),
          choice("Don't make one", undefined),
        );
      const choices = Object.entries(SSH_KEY_KINDS).map(([generate, label]) =>
        choice(`Generate an ${label} key`, { generate, replace: field.replaces }),
      );
      return [pasted.draw(field, value, set, attributes), h("div", { class: "actions" }, choices)];
    },
  },

  select: {
    saved: unlessDefault,
    draw(field, value, set, attributes) {
      const blank = [undefined, field.blank ?? (field.isRequired ? "Choose…" : "None")];
      // A choice that must be made can't be taken back.
      const mayBeBlank = field.default == null && (field.blank || !field.isRequired || value == null);
      const options = [...(mayBeBlank ? [blank] : []), ...pairs(field.options)];
      const chosen = value ?? field.default ?? undefined;
      if (!options.some(([each]) => each === chosen)) options.push([chosen, String(chosen)]);
      return h(
        "select",
        {
          ...attributes,
          value: String(chosen ?? ""),
          onChange: ({ target }) => set(options[target.selectedIndex][0]),
        },
        options.map(([each, text]) => h("option", { value: String(each ?? "") }, text)),
      );
    },
  },

  /** One choice, or a list once a second is made. A blank select follows for the next. */
  selects: {
    saved: (_, value) => value ?? undefined,
    draw(field, value, set, attributes) {
      const chosen = [value ?? []].flat();
      const others = field.options.filter((each) => !chosen.includes(each));
      const choose = (position) => (choice) => {
        const all = chosen.toSpliced(position, 1, choice).filter(Boolean);
        set(all.length > 1 ? all : all[0]);
      };
      const hasRoom = chosen.length === 0 || others.length > 0;
      return [...chosen, ...(hasRoom ? [undefined] : [])].map((each, position) =>
        INPUTS.select.draw(
          { options: each ? [each, ...others] : others, blank: each || !position ? "None" : "Add another…" },
          each,
          choose(position),
          position ? { "aria-label": `${field.label}, choice ${position + 1}` } : attributes,
        ),
      );
    },
  },

  /** A tick that is sent either way, because to leave it out means something else. */
  answer: {
    saved: (_, value) => Boolean(value),
    draw: (_, value, set, attributes) => tickBox(Boolean(value), set, attributes),
  },

  flag: {
    saved: unlessDefault,
    draw: (field, value, set, attributes) => tickBox(value ?? field.default, set, attributes),
  },

  /** A tick that stands for the value `field.ticked`, such as an object that later fields fill. */
  part: {
    saved: (field, value) => (hasPart(field, value) ? structuredClone(field.ticked) : undefined),
    draw: (field, value, set, attributes) =>
      tickBox(
        hasPart(field, value),
        (isTicked) => set(isTicked ? structuredClone(field.ticked) : undefined),
        attributes,
      ),
  },

  /** A tick that removes a stored secret, which a blank field would keep. */
  removal: {
    saved: (_, value) => (value === null ? null : undefined),
    draw: (_, value, set, attributes) =>
      tickBox(value === null, (isTicked) => set(isTicked ? null : undefined), attributes),
  },

  several: {
    saved: (field, value) => value ?? field.default,
    draw(field, value, set, { name, ...attributes }) {
      const chosen = value ?? field.default;
      const options = new Map(pairs(field.options));
      for (const each of chosen) if (!options.has(each)) options.set(each, each);
      const toggle = (option) => (isTicked) =>
        set([...options.keys()].filter((each) => (each === option ? isTicked : chosen.includes(each))));
      return h(
        "div",
        {
          ...attributes,
          class: "chips",
          role: "group",
          tabindex: -1,
          "aria-labelledby": `${attributes.id}-label`,
          "data-name": name,
        },
        options.size === 0 && h("span", { class: "quiet" }, field.none),
        [...options].map(([option, text]) =>
          h("label", {}, tickBox(chosen.includes(option), toggle(option), { value: option }), text),
        ),
      );
    },
  },
};

export const inputOf = (field) => INPUTS[field.type];

/** The kind of input that suits a setting, unless the form names another. */
export function fittingType({ options, isList, isSecret, default: byDefault }) {
  if (isList) return options ? "several" : "list";
  if (typeof byDefault === "boolean") return "flag";
  return options ? "select" : isSecret ? "password" : "text";
}

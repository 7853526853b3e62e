import { usableConnections } from "../api.js";
import { definitionForm } from "./definition.js";
import { field } from "./layout.js";
import { ownerChoice } from "./owner.js";
import { fixedFields, rowMarkField, trailerFields, typeField } from "./records.js";

function formatSection({ value }) {
  const isFixed = value("format.type") === "fixed";
  const isJson = ["json", "jsonl"].includes(value("format.type"));
  return {
    title: "Format",
    text: "Needed only where a file leaves something open. An error then names the field.",
    fields: [
      typeField("format"),
      !isJson && field("format.header", "Header"),
      field("format.decimal", "Decimal mark"),
      field("format.date_order", "Date order"),
      field("format.encoding", "Encoding"),
      isFixed && fixedFields("format"),
    ],
    more: !isJson && [
      field("format.header_row", "Header's row"),
      !isFixed && [
        field("format.fields", "Fields"),
        field("format.delimiter", "Delimiter"),
        field("format.quote", "Quote"),
        field("format.escape", "Escape"),
        field("format.sheet", "Sheet"),
      ],
      rowMarkField("format"),
      field("format.trailer", "Every line is data", {
        type: "part",
        ticked: false,
        help: "Even one that looks like a total or a note.",
      }),
      value("format.trailer") !== false && trailerFields("format", isFixed),
    ],
  };
}

export async function importForm(existing) {
  const [connections, owner] = await Promise.all([usableConnections(), ownerChoice(existing)]);
  const databases = (form) =>
    owner
      .chosen(form)
      .mayUse(connections)
      .filter((each) => each.capabilities.includes("import"))
      .map((each) => each.name);
  const describe = (form) => [
    {
      title: "Import",
      fields: [
        field("name", "Name"),
        owner.field,
        field("connection", "Database", { options: databases(form) }),
        field("table", "Table"),
        field("mode", "Each file will"),
        form.value("mode") === "upsert" && field("key", "Key", { rows: 2 }),
        field("max_rejects", "Most rejected rows"),
      ],
      more: [field("columns", "Columns", { type: "map" }), field("optional_columns", "Optional columns")],
    },
    formatSection(form),
  ];
  return definitionForm("imports", existing, { schema: "Import", describe });
}

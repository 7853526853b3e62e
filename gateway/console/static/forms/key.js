import { heading, link } from "../widgets.js";
import { definitionForm } from "./definition.js";
import { field } from "./layout.js";
import { ownerField } from "./owner.js";
import { KEPT, removalField } from "./secrets.js";

export async function keyForm(existing) {
  const note = existing && KEPT;
  const fields = [
    field("name", "Name"),
    await ownerField(existing),
    field("armored", "Key", { type: "area", rows: 10, wide: true, note }),
    field("passphrase", "Passphrase", { note }),
    existing?.private && removalField("passphrase", "When you replace the key with one that has none."),
  ];
  return [
    heading(existing ? `Edit ${existing.name}` : "New key", { above: link("/keys", "Keys") }),
    await definitionForm("keys", existing, { schema: "Key", describe: () => ({ title: "Key", fields }) }),
  ];
}

export async function newKeyForm() {
  const fields = [
    field("name", "Name"),
    await ownerField(),
    field("generate.user_id", "User ID", { wide: true }),
    field("generate.bits", "Size in bits", { options: [2048, 4096], blank: "3072" }),
    field("generate.expires_after", "Expires after"),
  ];
  const text = "It signs and decrypts. You get the public half, and the private half never leaves Packhorse.";
  return [
    heading("Generate a key", { above: link("/keys", "Keys") }),
    await definitionForm("keys", undefined, {
      schema: "Key",
      label: "Generate",
      describe: () => ({ title: "Key", text, fields }),
    }),
  ];
}

// The form that creates or edits a definition. The tab keeps a draft of it until it is saved or cancelled.

import { post, session } from "../api.js";
import { Component, h } from "../dom.js";
import { currentRoute } from "../route.js";
import { button, go, toast } from "../widgets.js";
import { isSame, merged } from "./documents.js";
import { form } from "./form.js";
import { opened, shown } from "./layout.js";
import { saveEdit } from "./saving.js";
import { loadSchemas } from "./schemas.js";

/**
 * `options` are a form's, and perhaps `maySave(typed)`, which can ask first.
 * It goes on to the definition's page, unless the address says where to go `back`.
 */
export async function definitionForm(things, existing, options) {
  await loadSchemas();
  return h(DefinitionForm, { things, existing, initial: {}, ...options });
}

/** A link to the form of something that this form lacks. That one comes back here. */
export const detour = (path, text) =>
  h("a", { href: `#${path}?${new URLSearchParams({ back: currentRoute().path })}` }, text);

/** The draft on top of the latest version. If they conflict it stays on its own, and saving will ask. */
function updated(draft, latest) {
  let hasConflict = false;
  const document = merged(draft.base.document, draft.document, latest.document, () => {
    hasConflict = true;
  });
  return hasConflict ? draft : { base: latest, document };
}

class DefinitionForm extends Component {
  draftKey = `draft ${session.user.id} ${this.props.things} ${this.props.existing?.id ?? "new"}`;

  constructor(props) {
    super(props);
    const draft = JSON.parse(sessionStorage.getItem(this.draftKey));
    this.state = draft ? { ...updated(draft, this.stored()), isRestored: true } : this.fresh();
  }

  stored() {
    const { existing, initial } = this.props;
    return { document: existing ? opened(this.props, existing) : initial, etag: existing?.etag };
  }

  fresh = () => ({ base: this.stored(), document: this.stored().document, isRestored: false });

  forget = () => sessionStorage.removeItem(this.draftKey);

  keep = (document) => {
    const { base } = this.state;
    if (isSame(shown(this.props, document), shown(this.props, base.document))) this.forget();
    else sessionStorage.setItem(this.draftKey, JSON.stringify({ base, document }));
  };

  discard = () => {
    this.forget();
    this.setState(this.fresh());
  };

  leave(path) {
    this.forget();
    go(currentRoute().query.back ?? path);
  }

  submit = async (typed) => {
    const { things, existing, maySave } = this.props;
    if (maySave && !(await maySave(typed))) return;
    const saved = existing
      ? await saveEdit(`/${things}/${existing.id}`, this.props, this.state.base, typed)
      : await post(`/${things}`, typed);
    toast(`Saved ${saved.name}.`);
    this.leave(`/${things}/${saved.id}`);
  };

  render({ things, existing, ...options }, { document, isRestored }) {
    const cancel = button("Cancel", () => this.leave(existing ? `/${things}/${existing.id}` : `/${things}`));
    return [
      isRestored &&
        h(
          "div",
          { class: "alert warn form", role: "status" },
          h(
            "p",
            {},
            "This is what you typed earlier and did not save. Passwords and other secrets are not kept.",
          ),
          button("Discard the draft", this.discard),
        ),
      form({
        ...options,
        key: isRestored,
        showsNames: true,
        initial: document,
        submit: this.submit,
        onEdit: this.keep,
        cancel,
      }),
    ];
  }
}

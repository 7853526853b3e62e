// Draws a layout (see layout.js) as a form, and hands `submit` what it shows. Its other properties are optional:
//   initial          the document to begin with
//   ask(shown)       asks the server about what is typed so far; the layout gets the `answer`
//   onEdit(document) is told of each edit, without the secrets
//   label, cancel    the text of its button, and a control to put beside that
//   clears           whether it is blank again once it has been sent

import { Component, h } from "../dom.js";
import { read, write } from "./documents.js";
import { faultsOf, typingFaults } from "./faults.js";
import { inputOf } from "./inputs.js";
import { fieldsOf, sectionsOf, shown } from "./layout.js";
import { hasSchemas, loadSchemas } from "./schemas.js";

const TYPING_PAUSE = 250;

export const form = (options) => h(Form, { label: "Save", initial: {}, ...options });

class Form extends Component {
  document = structuredClone(this.props.initial);
  secretPaths = new Set();
  isBusy = false;
  state = { faults: [], answer: null };

  componentDidMount() {
    if (this.props.ask) this.ask();
    if (!this.isReady())
      loadSchemas().then(
        () => this.forceUpdate(),
        ({ message }) => this.setState({ faults: [{ message }] }),
      );
  }

  componentWillUnmount() {
    clearTimeout(this.timer);
  }

  isReady = () => !this.props.schema || hasSchemas();

  ask = async () => {
    const asked = this.timer;
    const answer = await this.props.ask(shown(this.props, this.document)).catch(() => null);
    if (asked === this.timer) this.setState({ answer });
  };

  /** An edit may move fields, as when a target is removed, so it clears all faults unless it is one field's. */
  edit = (change, name) => {
    change(this.document);
    this.setState({ faults: this.state.faults.filter((fault) => name && fault.name !== name) });
    const harmless = structuredClone(this.document);
    // A secret in a list moves when an item before it is removed.
    for (const each of fieldsOf(this.props, this.document))
      if (each.isSecret) this.secretPaths.add(each.path);
    for (const each of this.secretPaths)
      if (read(harmless, each) !== undefined) write(harmless, each, undefined);
    this.props.onEdit?.(harmless);
    clearTimeout(this.timer);
    if (this.props.ask) this.timer = setTimeout(this.ask, TYPING_PAUSE);
  };

  set = (field) => (value) => {
    if (field.isSecret) this.secretPaths.add(field.path);
    this.edit((document) => {
      const former = read(document, field.path);
      write(document, field.path, value);
      field.onChange?.(document, former);
    }, field.name);
  };

  async attempt() {
    const fields = fieldsOf(this.props, this.document);
    const faults = typingFaults(fields, this.document);
    if (faults.length) return faults;
    try {
      await this.props.submit(shown(this.props, this.document));
    } catch (problem) {
      return faultsOf(problem, fields, this.document);
    }
    if (this.props.clears) this.document = {};
    return [];
  }

  send = async (event) => {
    event.preventDefault();
    if (this.isBusy) return;
    const element = event.currentTarget;
    this.isBusy = true;
    this.setState({ faults: [] });
    const faults = await this.attempt();
    this.isBusy = false;
    this.setState({ faults }, () => {
      const marked = [...element.querySelectorAll("[role=alert], [aria-invalid]")];
      for (const each of marked) each.closest("details")?.setAttribute("open", "");
      marked[0]?.focus();
    });
  };

  drawField = (field) => {
    const input = inputOf(field);
    const { name } = field;
    const id = `field-${name}`;
    const faults = this.state.faults.filter((fault) => fault.name === name);
    const attributes = {
      id,
      name,
      "aria-describedby": `${id}-help`,
      "aria-invalid": faults.length > 0 || null,
    };
    // Errors and the manual call a setting by its name in the API.
    const setting =
      this.props.showsNames && h("span", { class: "setting" }, field.path?.replace(/^targets\.\d+\./, ""));
    const isTick = ["flag", "answer", "part", "removal"].includes(field.type);
    return h(
      "div",
      { key: name, class: `field ${isTick ? "flag" : ""} ${field.wide ? "wide" : ""}` },
      h("label", { for: id, id: `${id}-label` }, field.label),
      input.draw(field, read(this.document, field.path), this.set(field), attributes),
      h(
        "div",
        { id: `${id}-help` },
        faults.map((fault) => h("p", { class: "fault" }, fault.message)),
        h("p", { class: "help" }, field.help, " ", input.hint, " ", field.note, " ", setting),
      ),
    );
  };

  drawFields = (fields) => h("div", { class: "fields" }, fields.map(this.drawField));

  drawSection = ({ title, text, fields, more, actions, footer }) =>
    h(
      "section",
      { key: title, class: "card", "aria-label": title },
      title &&
        h(
          "header",
          {},
          h("div", {}, h("h2", {}, title), text && h("p", { class: "help" }, text)),
          h("div", { class: "actions" }, actions),
        ),
      fields.length > 0 && this.drawFields(fields),
      footer,
      more.length > 0 && h("details", {}, h("summary", {}, "More settings"), this.drawFields(more)),
    );

  render({ label, cancel }, { faults, answer }) {
    const unplaced = faults.filter((fault) => !fault.name).map((fault) => h("p", {}, fault.message));
    return h(
      "form",
      { class: "stack form", noValidate: true, onSubmit: this.send },
      unplaced.length > 0 && h("div", { class: "alert bad", role: "alert", tabindex: -1 }, unplaced),
      this.isReady() && [
        sectionsOf(this.props, this.document, { edit: this.edit, answer }).map(this.drawSection),
        h(
          "div",
          { class: "actions submit" },
          h("button", { class: "primary", "aria-busy": this.isBusy || null }, label),
          cancel,
        ),
      ],
    );
  }
}

import { onlyReads } from "../api.js";
import { Component, h } from "../dom.js";
import { toast } from "./dialogs.js";

/** A button that changes something, and so is left out for auditors. */
export const button = (text, action, kind) => !onlyReads() && readersButton(text, action, kind);

/**
 * A button that auditors get too, such as one that turns a page.
 * Its text is its key: when Pause becomes Resume under the pointer, a click that has begun is not Resume's.
 */
export const readersButton = (text, action, kind = "") => h(Button, { key: text, text, action, kind });

class Button extends Component {
  #isBusy = false;

  click = async (event) => {
    // The second click of a double click may land on the button that has taken this one's place.
    if (this.#isBusy || event.detail > 1) return;
    this.#setBusy(true);
    try {
      await this.props.action();
    } catch (problem) {
      toast(problem.message, "bad");
    }
    this.#setBusy(false);
  };

  #setBusy(isBusy) {
    this.#isBusy = isBusy;
    this.forceUpdate();
  }

  render({ text, kind }) {
    return h(
      "button",
      { type: "button", class: kind, "aria-busy": this.#isBusy || null, onClick: this.click },
      text,
    );
  }
}

import { adoptSession, session, signIn } from "../api.js";
import { Component, h } from "../dom.js";
import { form } from "../forms/form.js";
import { field } from "../forms/layout.js";
import { passwordForm } from "../forms/user.js";
import { leaveForProvider, RENEWAL, renewals } from "../sign-on.js";
import { dialog } from "../widgets.js";

export const brand = () =>
  h("a", { class: "brand", href: "#/" }, h("img", { src: "console/icon.svg", alt: "" }), "Packhorse");

const door = (...content) => h("main", { class: "door stack" }, brand(), content);

/** The button for single sign-on, if that is set up, below the reason why the last try failed. */
class Entrance extends Component {
  leave = () => leaveForProvider().catch((problem) => this.setState({ fault: problem.message }));

  render({ notice }, { fault = notice }) {
    return [
      fault && h("div", { class: "alert bad", role: "alert" }, fault),
      session.offers_sign_on && h("button", { class: "primary", onClick: this.leave }, "Use single sign-on"),
    ];
  }
}

export const renewedPage = () =>
  door(
    h("h1", {}, "You are signed in"),
    h("p", {}, "Close this tab, and go on in the one that you came from."),
  );

export const signInPage = (done, notice) =>
  door(
    h(Entrance, { notice }),
    form({
      label: "Sign in",
      describe: () => [
        {
          title: "Sign in",
          fields: [
            field("name", "Name", { autocomplete: "username" }),
            field("password", "Password", {
              help: "An admin can set a new one for you.",
              type: "password",
              autocomplete: "current-password",
            }),
          ],
        },
      ],
      submit: (body) => signIn(body).then(done),
    }),
  );

export const welcomePage = (done) =>
  door(passwordForm(session.user, { title: `Welcome. Choose a password for ${session.user.name}`, done }));

/** Asks above the page, which keeps what was typed. Resolves to whether the user has signed in. */
export const signInAgain = async () =>
  Boolean(await dialog("Sign in again", (close) => h(Prompt, { done: () => close("yes") })));

class Prompt extends Component {
  componentDidMount() {
    renewals.onmessage = async () => {
      if (await adoptSession()) this.props.done();
      else this.setState({ fault: `Someone else has signed in. Only ${session.user.name} can go on here.` });
    };
  }

  componentWillUnmount() {
    renewals.onmessage = null;
  }

  submit = (event) => {
    event.preventDefault();
    const password = new FormData(event.currentTarget).get("password");
    const refused = (problem) => this.setState({ fault: problem.errors.password?.[0] ?? problem.message });
    signIn({ name: session.user.name, password }).then(this.props.done, refused);
  };

  render(_, { fault }) {
    const hasPassword = !session.uses_sign_on;
    // In another tab, since leaving this one would lose what was typed.
    const signOn = { type: "button", class: hasPassword ? null : "primary", onClick: () => open(RENEWAL) };
    const input = {
      id: "sign-in-again",
      name: "password",
      type: "password",
      autocomplete: "current-password",
    };
    return h(
      "form",
      { class: "stack", onSubmit: this.submit },
      h("h2", {}, "Sign in again"),
      h("p", {}, "Your session has ended. What you have typed is kept, and goes on once you have signed in."),
      h(
        "div",
        { class: "field" },
        hasPassword && [h("label", { for: input.id }, `Password of ${session.user.name}`), h("input", input)],
        fault && h("p", { class: "fault", role: "alert" }, fault),
      ),
      h(
        "div",
        { class: "actions" },
        h("button", { type: "button", onClick: () => location.reload() }, "Leave this page"),
        session.offers_sign_on && h("button", signOn, "Use single sign-on"),
        hasPassword && h("button", { class: "primary" }, "Sign in"),
      ),
    );
  }
}

// Signs in, draws the frame, and shows the page that the address names.

import { call, get, session, signIn } from "./api.js";
import { h, render } from "./dom.js";
import { routes as audit } from "./pages/audit.js";
import { routes as connections } from "./pages/connections.js";
import { routes as counters } from "./pages/counters.js";
import { routes as files } from "./pages/files.js";
import { routes as imports } from "./pages/imports.js";
import { routes as jobs } from "./pages/jobs.js";
import { routes as keys } from "./pages/keys.js";
import { routes as overview } from "./pages/overview.js";
import { routes as pause, pauseBanner } from "./pages/pause.js";
import { routes as runs } from "./pages/runs.js";
import { brand, renewedPage, signInAgain, signInPage, welcomePage } from "./pages/sign-in.js";
import { routes as tokens } from "./pages/tokens.js";
import { routes as users } from "./pages/users.js";
import { currentRoute } from "./route.js";
import { continueSignOn } from "./sign-on.js";
import { button, card, empty, heading, link, linkButton } from "./widgets.js";

const ROUTES = {
  ...overview,
  ...jobs,
  ...runs,
  ...files,
  ...connections,
  ...imports,
  ...counters,
  ...keys,
  ...users,
  ...tokens,
  ...audit,
  ...pause,
};
const OWNERS = ["admin", "member"];
const MENU = [
  ["/", "Overview", [...OWNERS, "monitor"]],
  ["/jobs", "Jobs", OWNERS],
  ["/files", "Files", OWNERS],
  ["/runs", "Runs", OWNERS],
  ["/connections", "Connections", OWNERS],
  ["/imports", "Imports", OWNERS],
  ["/counters", "Counters", OWNERS],
  ["/keys", "Keys", OWNERS],
  ["/users", "Users", ["admin"]],
  ["/audit", "Audit log", ["admin"]],
  ["/maintenance", "Maintenance", ["admin"]],
];

/** The pages that are for other roles than the rest of their section. */
const OWN_ROLES = {
  "/connections/new": ["admin"],
  "/connections/new-mailbox": ["admin"],
  "/connections/:id/edit": ["admin"],
  "/users/:id": [...OWNERS, "monitor"],
};

const sectionOf = (path) => `/${path?.split("/")[1]}`;

function requireRole(route) {
  const { role } = session.user;
  const roles = OWN_ROLES[route] ?? MENU.find(([path]) => path === sectionOf(route))?.[2] ?? OWNERS;
  if (roles.includes(role)) return;
  throw new Error(
    `This page is for ${roles.map((each) => `${each}s`).join(" and ")}, and you are a ${role}.`,
  );
}

/** The page at this address, once it has loaded. */
async function pageAt({ path, query }) {
  try {
    const route = path.replace(/\d+/, ":id");
    const page = ROUTES[route];
    if (!page) throw new Error("There is no such page.");
    requireRole(route);
    return await page({ id: path.match(/\d+/)?.[0] }, query);
  } catch (problem) {
    return [heading("Sorry"), card(null, empty(problem.message, null, linkButton("/", "To the overview")))];
  }
}

const show = (content) => render(content, document.getElementById("console"));
const main = () => document.querySelector("main");
let shown = { path: null, page: null, banner: null };

function update(changes) {
  shown = { ...shown, ...changes };
  const { id, name, role } = session.user;
  const signOut = () => call("DELETE", "/session").then(() => location.reload());
  const section = sectionOf(shown.path);
  const entry = ([path, text]) =>
    h("a", { href: `#${path}`, "aria-current": path === section ? "page" : null }, text);
  show([
    h(
      "aside",
      {},
      h("button", { class: "skip", onClick: () => main().focus() }, "Skip to the content"),
      brand(),
      h("nav", { "aria-label": "Sections" }, MENU.filter(([, , roles]) => roles.includes(role)).map(entry)),
      h(
        "footer",
        {},
        h("a", { href: "docs" }, "API reference"),
        link(`/users/${id}`, name),
        button("Sign out", signOut),
      ),
    ),
    h(
      "main",
      { key: "pages", tabindex: -1 },
      h("div", { class: "banner" }, shown.banner),
      h("div", { key: shown.path, class: "stack", "data-address": shown.address }, shown.page),
    ),
  ]);
}

async function navigate() {
  if (oneTimeLink()) return;
  const address = location.hash;
  const route = currentRoute();
  const page = await pageAt(route);
  if (address !== location.hash) return;
  const isAnotherPage = route.path !== shown.path;
  update({ path: route.path, address, page });
  if (!isAnotherPage) return; // A change of filter keeps the focus where it is.
  main().focus({ preventScroll: true });
  scrollTo(0, 0);
}

const showPauseBanner = () =>
  pauseBanner().then(
    (banner) => update({ banner }),
    () => setTimeout(showPauseBanner, 3000),
  );

function enter() {
  session.signInAgain = signInAgain;
  update({});
  showPauseBanner();
  addEventListener("hashchange", navigate);
  navigate();
}

const oneTimeLink = () => location.hash.match(/^#\/welcome\/(.+)/)?.[1];

async function start() {
  const link = oneTimeLink();
  if (link) history.replaceState(null, "", "#/");
  try {
    Object.assign(session, await get("/session"));
    if (link) await signIn({ link });
    const outcome = await continueSignOn();
    if (outcome) return show(outcome === "renewed" && renewedPage());
  } catch (problem) {
    return show(signInPage(enter, problem.message));
  }
  if (session.needs_password) show(welcomePage(enter));
  else if (session.user) enter();
  else show(signInPage(enter));
}

// A link that is pasted into an open tab changes only the hash. It may be another user's, so all starts anew.
addEventListener("hashchange", () => oneTimeLink() && location.reload());
start();

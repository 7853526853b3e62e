// The console's only way to the server: the same /api/v1 that any client has.

/** As GET /session gives it. `signInAgain()` resolves to whether the user has, once the session has ended. */
export const session = { user: null, csrf: null, signInAgain: async () => false };
export const isAdmin = () => session.user?.role === "admin";

export class Problem extends Error {
  constructor(status, document) {
    super(document?.detail ?? `The server answered ${status}.`);
    this.status = status;
    this.code = document?.code;
    this.errors = document?.errors ?? {};
    this.document = document;
  }
}

export function address(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return `api/v1${path}${text && `?${text}`}`;
}

// A counter can have more digits than a JavaScript number keeps.
const exactly = (key, value, context) =>
  key === "value" && typeof value === "number" ? (context?.source ?? String(value)) : value;

/** A request that finds the session ended or replaced is repeated, once the same user has a session again. */
export async function call(method, path, options) {
  const { user, csrf } = session;
  try {
    return await send(method, path, options);
  } catch (problem) {
    const isSessionLost = problem.status === 401 || problem.code === "stale_csrf";
    if (!user || !isSessionLost) throw problem;
    if (session.csrf !== csrf || (await renewSession())) return send(method, path, options);
    throw new Problem(401, { detail: "Your session has ended. Sign in again to go on." });
  }
}

export async function signIn(proof) {
  Object.assign(session, await send("POST", "/session", { body: proof }));
}

export const beginSignOn = () => send("POST", "/session/sign-on");

/** Takes over a session that another tab has begun, unless it is someone else's. Resolves to whether it has. */
export async function adoptSession() {
  const current = await send("GET", "/session");
  if (current.user?.id !== session.user.id) return false;
  Object.assign(session, current);
  return true;
}

let renewal = null;

/** All the requests that wait for it share one renewal, and so one dialog. */
function renewSession() {
  renewal ??= adoptOrSignIn().finally(() => {
    renewal = null;
  });
  return renewal;
}

const adoptOrSignIn = async () => (await adoptSession()) || session.signInAgain();

async function send(method, path, { body, query, etag } = {}) {
  const raw = body instanceof Blob;
  const headers = { "Content-Type": raw ? "application/octet-stream" : "application/json" };
  if (session.csrf) headers["X-CSRF-Token"] = session.csrf;
  if (etag) headers["If-Match"] = etag;
  const reply = await fetch(address(path, query), {
    method,
    headers,
    body: raw ? body : JSON.stringify(body),
  }).catch(() => Promise.reject(new Problem(0, { detail: "The server does not answer." })));
  const isJson = /json/.test(reply.headers.get("Content-Type")) && reply.status !== 204;
  const document = isJson ? JSON.parse(await reply.text(), exactly) : null;
  if (!reply.ok) throw new Problem(reply.status, document);
  return document && Object.defineProperty(document, "etag", { value: reply.headers.get("ETag") });
}

export const get = (path, query) => call("GET", path, { query });
export const post = (path, body) => call("POST", path, { body });
export const patch = (path, body) => call("PATCH", path, { body });
export const items = async (path, query) => (await get(path, { limit: 1000, ...query })).items;

/** The types of connection, by name. */
export const connectionTypes = async () =>
  Object.fromEntries((await get("/connection-types")).items.map((each) => [each.type, each]));

/** The connections that the user may use, each with its type's `role` and `capabilities`. */
export async function usableConnections() {
  const [types, connections] = await Promise.all([connectionTypes(), items("/connections")]);
  return connections.map((each) => ({ ...types[each.type], ...each }));
}

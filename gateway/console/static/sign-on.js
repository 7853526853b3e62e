// Single sign-on. This tab keeps the ticket and the wanted page while it is away at the provider.

import { beginSignOn, signIn } from "./api.js";

const KEPT = "packhorse sign-on";
const ANSWER = ["state", "code", "error", "error_description"];

/** The address of a tab that only signs in, for another tab whose session has ended. */
export const RENEWAL = "?sign-on=again";
export const renewals = new BroadcastChannel(KEPT);

export async function leaveForProvider({ isRenewal = false } = {}) {
  const { url, ticket } = await beginSignOn();
  sessionStorage.setItem(KEPT, JSON.stringify({ ticket, page: location.hash, isRenewal }));
  location.assign(url);
}

/** Does what this tab's address asks for, if anything. Resolves to "left", "renewed" or nothing. */
export async function continueSignOn() {
  if (location.search === RENEWAL) {
    history.replaceState(null, "", location.pathname);
    await leaveForProvider({ isRenewal: true });
    return "left";
  }
  const answer = [...new URLSearchParams(location.search)].filter(([name]) => ANSWER.includes(name));
  if (!answer.length) return;
  const { ticket, page = "", isRenewal } = JSON.parse(sessionStorage.getItem(KEPT)) ?? {};
  sessionStorage.removeItem(KEPT);
  history.replaceState(null, "", `${location.pathname}${page}`);
  await signIn({ sign_on: { ticket, ...Object.fromEntries(answer.filter(([, value]) => value)) } });
  if (!isRenewal) return;
  renewals.postMessage("signed in");
  close();
  return "renewed";
}

// How a partner's answer to a delivery stands.

import { badge } from "./status.js";
import { link } from "./text.js";

const WORDS = { awaited: "answer awaited", overdue: "answer overdue" };

/** Whether a state's answer says more than its status does. None can come to a file that is not collected. */
export const showsAnswer = ({ status, collection, acknowledgement }) =>
  status === "delivered" &&
  Boolean(acknowledgement) &&
  !(acknowledgement.status === "awaited" && ["offered", "removed"].includes(collection));

/** What a file that is an answer says. */
export const answersInWords = ({ status, file_id, file, target }) => [
  `With it, ${target} ${status} `,
  link(`/files/${file_id}`, file),
];

/** One that has been dismissed or resent no longer calls for attention, and is no success either. */
export function answerBadge({ status, open, dismissed_by }, worded) {
  const tone = status === "accepted" || open ? `answer_${status}` : "closed";
  return badge(tone, worded(`${WORDS[status] ?? status}${dismissed_by ? ", dismissed" : ""}`));
}

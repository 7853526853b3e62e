// Numbers, times and schedules in words.

import { h } from "./dom.js";

export const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const number = (bytes / 1024 ** power).toLocaleString(undefined, { maximumFractionDigits: 1 });
  return `${number} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function span(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  const units = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
    [1, "s"],
  ];
  const [length, unit] = units.find(([each]) => seconds >= each);
  return `${Math.round(seconds / length)} ${unit}`;
}

export function moment(time, timeZone) {
  const parts = { weekday: "short", day: "numeric", month: "short", year: "numeric", hour: "2-digit" };
  const clock = { minute: "2-digit", hourCycle: "h23", timeZone, timeZoneName: "short" };
  return new Date(time).toLocaleString(undefined, { ...parts, ...clock });
}

/** The time by the clock, with the day unless that is today. */
export function clock(time) {
  const [then, now] = [new Date(time), new Date()];
  const isToday = then.toDateString() === now.toDateString();
  const year = then.getFullYear() === now.getFullYear() ? undefined : "numeric";
  const day = isToday ? { second: "2-digit" } : { day: "numeric", month: "short", year };
  return then.toLocaleString(undefined, { ...day, hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
}

/** The time by the clock, and how long ago that is. */
export function when(time, otherwise = "—") {
  if (!time) return h("span", { class: "quiet" }, otherwise);
  const seconds = (new Date(time) - Date.now()) / 1000;
  const distance = span(Math.max(1, Math.abs(seconds)));
  const text = seconds > 1 ? `in ${distance}` : seconds > -45 ? "just now" : `${distance} ago`;
  return h(
    "time",
    { datetime: time, title: moment(time) },
    h("span", {}, clock(time)),
    " ",
    h("small", {}, text),
  );
}

export const took = ({ started_at, finished_at }) =>
  started_at && finished_at ? span((new Date(finished_at) - new Date(started_at)) / 1000) : "";

export const stepName = (run) => (run.target ? `Delivery to ${run.target}` : capital(run.kind));

const CHECK_NAMES = {
  scan: "Virus scan",
  http: "HTTP check",
  command: "Command",
  size: "Size check",
  duplicate: "Duplicate check",
  approval: "Approval",
  routing: "Routing",
};
export const checkName = (type) => CHECK_NAMES[type];

export function checkInWords({ type, connection, program, min, max, within }) {
  const bounds = [min && `at least ${min}`, max && `at most ${max}`].filter(Boolean).join(", ");
  const detail = {
    scan: ` by ${connection}`,
    http: ` by ${connection}`,
    command: ` ${program}`,
    size: `: ${bounds}`,
    duplicate: ` over ${within}`,
    approval: " by a second person",
  }[type];
  return checkName(type) + detail;
}

export function days(chosen) {
  if (chosen.length === 7) return "Every day";
  return chosen.join() === DAYS.slice(0, 5).join() ? "Weekdays" : chosen.map(capital).join(", ");
}

export function scheduleInWords(schedule) {
  const { interval, day, at, expression } = schedule;
  switch (schedule.type) {
    case "every":
      return `Every ${interval}`;
    case "daily":
      return schedule.days.length ? `${days(schedule.days)} at ${at}` : "Only when triggered";
    case "weekly":
      return `Every ${capital(day)} at ${at}`;
    case "monthly":
      return `${Number(day) === 31 ? "The last day" : `Day ${day}`} of each month at ${at}`;
    case "cron":
      return `By the cron line ${expression}`;
    case "on_arrival":
      return "As files arrive";
    default:
      return "Only when triggered";
  }
}

/** A job's start or end. One without an offset is in the job's zone already. */
export const dateInWords = (text, instant, timeZone) =>
  /[T ].*(Z|[+-][\d:]+)$/.test(text) ? moment(instant, timeZone) : text.replace("T", " ");

/** Whether its files are brought to it, so that it has no schedule. */
export const isUploadedTo = (sourceType) => ["upload", "mailbox"].includes(sourceType);

export function sourceInWords(source) {
  switch (source.type) {
    case "pull":
    case "mailbox":
      return `${source.connection}: ${source.path}`;
    case "query":
      return `Query on ${source.connection}`;
    case "export":
      return `Export from ${source.connection}: ${source.name}`;
    case "agent":
      return `Agent: ${[source.path, source.query].filter(Boolean).join(" and ")}`;
    default:
      return "Uploads";
  }
}

const anyOf = (keys) => [keys].flat().join(" or ");

const LAYER_WORDS = {
  zip: ({ has_password }) => ["zip", has_password && "with a password"],
  gzip: () => ["gzip"],
  pgp: ({ key, sign, verify, detached }) => [
    "OpenPGP",
    key && `for ${anyOf(key)}`,
    (sign ?? verify) && `signed by ${anyOf(sign ?? verify)}`,
    detached && "in a file of its own",
  ],
  text: ({ from, to, line_ends }) => [
    "text",
    from !== to && `from ${from} to ${to}`,
    line_ends !== "keep" && `with ${line_ends.toUpperCase()}`,
  ],
};

export const layersInWords = (layers = []) =>
  layers.map((layer) => LAYER_WORDS[layer.type](layer).filter(Boolean).join(" ")).join(", then ") || null;

export function holidaysInWords({ calendar, dates, then }) {
  const outcome = {
    skip: "skipped",
    next_day: "moved to the next day",
    previous_day: "moved to the day before",
  }[then];
  return `${[calendar, dates.length > 0 && count(dates.length, "own date")].filter(Boolean).join(" and ")}: ${outcome}`;
}

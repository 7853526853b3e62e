// When a job runs, in words.

import { flat, h } from "../../dom.js";
import { card, facts, note } from "../../widgets.js";
import {
  dateInWords,
  days,
  holidaysInWords,
  isUploadedTo,
  moment,
  scheduleInWords,
  when,
} from "../../words.js";

const schedule = (job) =>
  isUploadedTo(job.source.type) ? "As files are uploaded" : scheduleInWords(job.schedule);
const allowedDays = (job) => job.allowed_days.length < 7 && days(job.allowed_days);
const date = (job, field) => job[field] && dateInWords(job[field], job[`${field}_utc`], job.timezone);

/** For a job's row. */
export function nextRun(job) {
  const rules = flat(
    schedule(job) + (job.schedule.at || job.schedule.expression ? ` (${job.timezone})` : ""),
    allowedDays(job) && `only ${allowedDays(job)}`,
    job.starts_at && `from ${date(job, "starts_at")}`,
    job.ends_at && `until ${date(job, "ends_at")}`,
  );
  return [
    job.next_run_at && h("div", {}, when(job.next_run_at)),
    job.active && job.now.not_due?.message,
    note(rules.join(" · ")),
  ];
}

export const scheduleCard = (job, upcoming) =>
  card(
    "Schedule",
    facts({
      Runs: schedule(job),
      "Allowed days": allowedDays(job),
      Starts: date(job, "starts_at"),
      Ends: date(job, "ends_at"),
      Holidays: job.holidays && holidaysInWords(job.holidays),
      "A file is due":
        job.expect && (job.expect.by ? scheduleInWords(job.expect.by) : `Every ${job.expect.every}`),
      Blackout: job.blackout && `${job.blackout.start} to ${job.blackout.end}`,
      "Time zone": job.timezone,
      Next: (job.now.not_due || upcoming.length > 0) && [
        job.now.not_due?.message,
        job.active && upcoming.map((time) => h("div", {}, moment(time, job.timezone))),
      ],
      Owner: job.owner,
    }),
  );

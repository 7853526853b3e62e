import { get, items, onlyReads, session } from "../api.js";
import { barChart } from "../charts.js";
import { h } from "../dom.js";
import { live } from "../live.js";
import { card, columns, empty, heading, note } from "../widgets.js";
import { count, moment, size } from "../words.js";
import { troubleTable } from "./overview/attention.js";
import { guide } from "./overview/guide.js";
import { agentCard, depthCard, queueCard, workerCard } from "./overview/services.js";

const seesJobs = () => session.user.role !== "monitor";
const seesQueues = () => ["admin", "monitor"].includes(session.user.role);

async function load() {
  const [work, agents, queues, workers] = await Promise.all([
    seesJobs() && get("/overview"),
    seesJobs() && items("/agents"),
    seesQueues() && get("/queues").then((reply) => reply.items),
    seesQueues() && get("/workers").then((reply) => reply.items),
  ]);
  return { work, agents, queues, workers };
}

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

const figure = (number, label, tone) =>
  h(
    "div",
    { class: `card figure ${number && tone ? tone : ""}` },
    h("strong", {}, number.toLocaleString()),
    h("span", {}, label),
  );

/** They can be counted only if the list of troubles has room for all of theirs. */
function heldFigure(attention, totals) {
  const held = attention.filter(({ status }) => status === "held");
  const files = sum(held.map((trouble) => trouble.files));
  return (
    files > 0 &&
    held.length === totals.held &&
    figure(files, files === 1 ? "file held" : "files held", "warn")
  );
}

function figures({ attention, totals, waiting_files, activity }) {
  const deliveries = sum(activity.map((hour) => hour.delivered));
  return h(
    "div",
    { class: "figures" },
    figure(totals.failed + totals.retrying, "failing", "bad"),
    figure(totals.late, "late", "bad"),
    heldFigure(attention, totals),
    figure(waiting_files, waiting_files === 1 ? "file waiting" : "files waiting"),
    figure(deliveries, deliveries === 1 ? "delivery in 24 h" : "deliveries in 24 h"),
  );
}

function attentionCard({ attention, totals, jobs, waiting_files }) {
  const waiting = waiting_files ? ` ${count(waiting_files, "file")} will go on as planned.` : "";
  const whenEmpty = jobs
    ? empty("All is well", `Nothing is failing or late.${waiting}`)
    : empty("No jobs yet");
  const unlisted = sum(Object.values(totals)) - attention.length;
  return card("Needs attention", [
    troubleTable(attention, { whenEmpty }),
    unlisted > 0 && note(`And ${unlisted.toLocaleString()} more.`),
  ]);
}

function throughput({ activity }) {
  const bars = activity.map((hour) => ({
    values: [hour.taken, hour.delivered],
    title: `${moment(hour.hour)}: ${hour.taken} taken (${size(hour.bytes)}), ${hour.delivered} delivered`,
  }));
  const labels = { first: "24 h ago", last: "now", legend: ["files taken", "deliveries"] };
  return card("Files by the hour", barChart("Files by the hour", bars, labels));
}

const draw = ({ work, agents, queues, workers }, refresh, depths) => [
  work && !onlyReads() && guide(work.first_steps, refresh),
  work?.jobs > 0 && figures(work),
  work && attentionCard(work),
  columns(work && throughput(work), depths),
  columns(
    h("div", { class: "stack" }, queues && queueCard(queues), agents && agentCard(agents)),
    workers && workerCard(workers),
  ),
];

async function index() {
  const depths = seesQueues() && (await depthCard());
  return [heading("Overview"), await live(load, (data, refresh) => draw(data, refresh, depths))];
}

export const routes = { "/": index };

import { get, isAdmin, onlyReads } from "../api.js";
import { teamForm } from "../forms/team.js";
import { teamAsOwner } from "../owners.js";
import {
  card,
  deleteButton,
  empty,
  facts,
  heading,
  link,
  linkButton,
  pages,
  quiet,
  table,
} from "../widgets.js";
import { handOverButton, ownedCard } from "./owners/owned.js";
import { newTokenForm, tokenList } from "./tokens.js";

const members = (team) => team.members.join(", ") || quiet("none");
const mail = (team) => team.email ?? quiet("to each member");

async function index() {
  const whenEmpty =
    isAdmin() || onlyReads()
      ? empty("No teams yet", "A team's members all see and change what it owns.")
      : empty("You are in no team", "Ask an admin for one, to share jobs with your colleagues.");
  const draw = (teams) =>
    table(
      teams,
      { Team: (team) => link(`/teams/${team.id}`, team.name), Members: members, Mail: mail },
      whenEmpty,
    );
  return [
    heading("Teams", { actions: linkButton("/teams/new", "New team", "primary") }),
    card(null, await pages("/teams", {}, draw)),
  ];
}

async function show({ id }) {
  const team = teamAsOwner(await get(`/teams/${id}`));
  const actions = [
    linkButton(`${team.path}/edit`, "Edit"),
    handOverButton(team),
    isAdmin() && deleteButton("teams", team),
  ];
  return [
    heading(team.name, { above: link("/teams", "Teams"), actions }),
    card(null, facts({ Members: members(team), Mail: mail(team) })),
    await Promise.all([tokenList(team), newTokenForm(team), ownedCard(team)]),
  ];
}

export const routes = {
  "/teams": index,
  "/teams/new": () => teamForm(),
  "/teams/:id": show,
  "/teams/:id/edit": async ({ id }) => teamForm(await get(`/teams/${id}`)),
};

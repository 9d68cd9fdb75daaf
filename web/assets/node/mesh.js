// What every view may need of the mesh, read once for all of them.

import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { on, onChanged, usePages, useQuery } from "./query.js";

/** How the node names its own person. */
export const OPERATOR = "operator";

const TASKS = 1_000;
const MAIL = ["message", "delivery", "settled", "retracted"];
const isChannelNews = onChanged("channel");
const isPostNews = on("message", "poll");
const isWorkNews = onChanged("task", "claims");
/** Why a task is not done depends on the agents too. @type {import("./query.js").Concern} */
const isTaskNews = (it) => isWorkNews(it) || on("agent", "peer")(it);
const isPeopleNews = onChanged("people");
const isListingNews = onChanged("branch", "budgets");

/** Consent decides what is held, and the members whose each thing is.
 * @param {...string} types @returns {import("./query.js").Concern} */
const onPeopleOr =
  (...types) =>
  (it) =>
    isPeopleNews(it) || types.includes(it.type);

const isAgentNews = onPeopleOr("agent", "peer", "poll", ...MAIL);

/** `mesh` is absent until all of it has come. @param {Mesh.Status} status */
export function useMeshQueries(status) {
  const queries = /** @type {const} */ ([
    useQuery("agents", {}, (it) => isAgentNews(it) || isListingNews(it)),
    useQuery("peek", {}, onPeopleOr("agent", ...MAIL)),
    useQuery("channel_list", {}, (it) => isPostNews(it) || isChannelNews(it)),
    useQuery(
      "needs",
      {},
      onPeopleOr("approval_opened", "approval_closed", "agent", "poll", ...MAIL),
    ),
    usePages("task_list", { last: TASKS, actions: false }, isTaskNews),
    // A lease runs out with no event.
    useQuery("claims", {}, (it) => isWorkNews(it) || it.type === "poll"),
    useQuery("people", {}, onPeopleOr("peer")),
  ]);
  const [{ value: agents }, { value: inbox }, { value: channels }, ...rest] = queries;
  const [
    { value: needs },
    { value: tasks, more: moreTasks },
    { value: claims },
    { value: people },
  ] = rest;
  const error = queries.find((query) => query.error)?.error;
  if (!(agents && inbox && channels && needs && tasks && claims && people)) return { error };

  const mesh = {
    status,
    agents: agents.toSorted((a, b) => a.name.localeCompare(b.name)),
    inbox,
    channels,
    approvals: needs.approvals,
    tasks,
    /** Present while there are earlier tasks than those. */
    moreTasks,
    claims,
    needs,
    people,
    isOwner: people.some(({ you, owner }) => you && owner),
  };
  return { mesh, error };
}

/** @typedef {NonNullable<ReturnType<typeof useMeshQueries>["mesh"]>} Known */

export const MeshContext = createContext(/** @type {Known | null} */ (null));

export function useMesh() {
  const mesh = useContext(MeshContext);
  if (!mesh) throw new Error("a view is drawn only once the mesh is known");
  return mesh;
}

/** This node first. @param {Known} mesh */
export function hostNames({ status, agents }) {
  const names = [...status.peers.map(({ name }) => name), ...agents.map(({ node }) => node)];
  return [...new Set([status.node, ...names.sort()])];
}

// The latest events, in words.

import { news } from "../../node/link.js";
import { OPERATOR, useMesh } from "../../node/mesh.js";
import { Atom, useAtom } from "../../ui/atom.js";
import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { Section, Time, Whose, who } from "../../ui/parts.js";
import { href } from "../../ui/router.js";
import { count, opening } from "../../ui/text.js";
import { CAUSES } from "../budgets/suspension.js";
import { whereIs } from "../chat/actions.js";
import { tellChange } from "./changes.js";

const KEPT = 8;

/** @type {Record<Mesh.Kind, string>} */
const VERBS = {
  ask: "asked",
  decline: "declined a question of",
  fyi: "left word for",
  message: "wrote to",
  notice: "told",
  post: "posted in",
  reply: "answered",
};

/** @typedef {{icon: import("../../ui/icon.js").IconName, actor: string, deed: string,
 *   to: string, task?: string}} Told The title of `task` follows the deed. */

/** By agent, what its last event said had halted it. @type {Map<string, string | undefined>} */
const halts = new Map();

const latest = new Atom(/** @type {(Told & {cursor: number, at: number, times: number})[]} */ ([]));

news.watch((event) => {
  if (!("cursor" in event)) return;
  const told = tell(event);
  if (!told) return;
  const [last, ...earlier] = latest.value;
  const isRepeat = last?.actor === told.actor && last.deed === told.deed && last.task === told.task;
  const line = {
    ...told,
    cursor: event.cursor,
    at: event.at,
    times: isRepeat ? last.times + 1 : 1,
  };
  latest.value = [line, ...(isRepeat ? earlier : latest.value)].slice(0, KEPT);
});

/** @param {Mesh.Event} event @returns {Told | undefined} */
function tell(event) {
  switch (event.type) {
    case "message": {
      const isPost = event.kind === "post";
      const deed = `${VERBS[event.kind]} ${isPost ? `#${event.to}` : who(event.to)}`;
      return {
        icon: isPost ? "channel" : "message",
        actor: who(event.from),
        deed,
        to: whereIs(event),
      };
    }
    case "changed":
      return tellChange(event);
    case "agent": {
      const [deed, before] = [haltOf(event), halts.get(event.name)];
      halts.set(event.name, deed);
      if (!deed || deed === before) return;
      return { icon: "terminal", actor: event.name, deed, to: href("agents", event.name) };
    }
    case "peer": {
      const deed = event.online ? "came online" : "went out of reach";
      return { icon: "host", actor: event.name, deed, to: href() };
    }
    case "approval_opened": {
      const { agent, tool } = event.approval;
      return {
        icon: "shield",
        actor: agent,
        deed: `asked to use ${opening(tool)}`,
        to: href("approvals"),
      };
    }
  }
}

/** A pause has an event of its own. @param {Extract<Mesh.Event, {type: "agent"}>} event */
function haltOf({ state, was, suspended, error }) {
  if (state === "stopped") return was ? "stopped" : undefined;
  if (suspended) return suspended.cause === "paused" ? undefined : `is ${CAUSES[suspended.cause]}`;
  return error ? `failed a turn: ${opening(error)}` : undefined;
}

/** The other person who is this actor, or whose agent it is.
 * @param {import("../../node/mesh.js").Known} mesh @param {string} actor */
function personOf({ agents, people }, actor) {
  const isAt = (/** @type {string} */ machine) => actor === `${OPERATOR}@${machine}`;
  const person = people.find(({ you, machines }) => !you && machines.some(isAt));
  return person?.name ?? agents.find(({ name }) => name === actor)?.person;
}

export function Activity() {
  const mesh = useMesh();
  /** @param {string} id */
  const titled = (id) => {
    const title = mesh.tasks.find((it) => it.id === id)?.title;
    return title ? ` “${opening(title)}”` : ` task ${id}`;
  };
  const lines = useAtom(latest).map(
    ({ cursor, at, icon, actor, deed, to, task, times }) => html`
      <a key=${cursor} href=${to}>
        <${Icon} name=${icon} />
        <span class="label"><strong>${actor}</strong> ${deed}${task && titled(task)}</span>
        <${Whose} person=${personOf(mesh, actor)} />
        ${times > 1 && html`<small>${count(times, "time")}</small>`}
        <${Time} at=${at} />
      </a>`,
  );
  return (
    lines.length > 0 && html`<${Section} title="Lately"><div class="activity">${lines}</div><//>`
  );
}

// The hosts with their agents, and this node's link to each. A node knows no links but its own.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { outage } from "../../node/link.js";
import { useMesh } from "../../node/mesh.js";
import { byProject, shortName } from "../../node/projects.js";
import { useAtom } from "../../ui/atom.js";
import { useResize } from "../../ui/hooks.js";
import { classes, html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { Offers } from "../../ui/offers.js";
import { Badge, Button, Dot } from "../../ui/parts.js";
import { href } from "../../ui/router.js";
import { count, opening, safe } from "../../ui/text.js";
import { startAgent } from "../agents.js";
import { SuspensionBadge } from "../budgets/suspension.js";
import { Branch } from "../work/changes.js";
import { invite } from "./invite.js";

/** What needs a person comes first. @type {Mesh.AgentState[]} */
const ORDER = ["blocked", "working", "idle", "undeclared", "unreachable", "stopped"];

/** @param {Mesh.Peer} peer @param {boolean} isCut Whether the page has lost its own node. */
function linkTo({ online, path }, isCut) {
  if (isCut) return "unknown";
  if (!online) return "down";
  if (path?.startsWith("ssh")) return "ssh";
  return path && !path.startsWith("direct") ? "relayed" : "direct";
}

/** From this node's card to a link's label, and on to the peer: sideways, or down on a phone.
 * @param {DOMRect} map @param {DOMRect} here @param {DOMRect} label @param {DOMRect} there */
function wire(map, here, label, there) {
  /** @type {(x: number, y: number) => string} */
  const at = (x, y) => `${Math.round(x - map.x)} ${Math.round(y - map.y)}`;
  const y = label.y + label.height / 2;
  if (label.y >= here.bottom && label.x < here.right) {
    const x = here.x + 14;
    return `M${at(x, here.bottom)}L${at(x, y - 12)}Q${at(x, y)} ${at(x + 12, y)}L${at(label.x, y)}`;
  }
  const [from, bend] = [here.y + here.height / 2, (here.right + label.x) / 2];
  const curve = `C${at(bend, from)} ${at(bend, y)} ${at(label.x, y)}`;
  return `M${at(here.right, from)}${curve}L${at(there.x, y)}`;
}

export function MeshMap() {
  const mesh = useMesh();
  const { status } = mesh;
  const isCut = !!useAtom(outage);
  const ref = useRef(/** @type {HTMLElement | null} */ (null));
  const [wires, setWires] = useState(/** @type {string[]} */ ([]));
  const measure = () => {
    if (!ref.current) return;
    const boxes = (/** @type {string} */ selector) =>
      [...(ref.current?.querySelectorAll(selector) ?? [])].map((it) => it.getBoundingClientRect());
    const [map, [here, ...peers]] = [ref.current.getBoundingClientRect(), boxes(".host")];
    const next = boxes(".link").map((label, at) => wire(map, here, label, peers[at]));
    if (next.join() !== wires.join()) setWires(next);
  };
  useResize(ref, measure);
  useLayoutEffect(measure);

  const peers = status.peers.map(
    (peer) => html`
      <div key=${peer.name} class="peer"><${Link} peer=${peer} isCut=${isCut} /><${Host} name=${peer.name}
        peer=${peer} /></div>`,
  );
  const alone = html`
    <div class="peer">
      <span class="link" data-state="none">no link yet</span>
      <div class="host vacant">
        <p>Agents on your other machines can join this mesh.</p>
        <${Button} icon="plus" label="Add a host" onClick=${() => invite(mesh)} />
      </div>
    </div>`;
  const states = peers.length ? status.peers.map((peer) => linkTo(peer, isCut)) : ["none"];
  return html`
    <div class="card map" ref=${ref}>
      <svg aria-hidden="true">${wires.map(
        (d, at) => html`<path d=${d}
        data-state=${states[at]} />`,
      )}</svg>
      <${Host} name=${status.node} />
      <div class="peers">${peers.length ? peers : alone}</div>
    </div>`;
}

/** @param {{peer: Mesh.Peer, isCut: boolean}} props */
function Link({ peer, isCut }) {
  const [state, rtt] = [linkTo(peer, isCut), isCut ? null : peer.rtt_ms];
  return html`
    <span class="link" data-state=${state} title=${safe(peer.path ?? "")}>
      ${state}${rtt !== null && html`<small>${rtt.toFixed(rtt < 10 ? 1 : 0)} ms</small>`}
    </span>`;
}

/** @param {{name: string, peer?: Mesh.Peer}} props */
function Host({ name, peer }) {
  const mesh = useMesh();
  const isAway = peer?.online === false;
  const agents = mesh.agents
    .filter(({ node }) => node === name)
    .sort((a, b) => ORDER.indexOf(a.state) - ORDER.indexOf(b.state));
  const person = mesh.people.find(({ machines }) => machines.includes(name))?.name ?? name;
  const whose = peer?.mine ? "yours" : `${person === name ? "another person" : person}'s`;
  const behind = peer ? isAway && peer.backlog : mesh.status.behind;
  const residents = byProject(agents, mesh.agents).flatMap(({ heading, agents }) => [
    heading && html`<h4 key="project ${heading}" class="project label">${heading}</h4>`,
    ...agents.map((agent) => html`<${Resident} key=${agent.name} agent=${agent} />`),
  ]);
  const looks = { label: `New agent on ${name}`, icon: "plus", look: "quiet" };
  const run = () => startAgent(mesh, { node: name });
  const start = peer
    ? html`<${Offers} item=${peer} buttons=${{ start: { ...looks, run } }} />`
    : html`<${Button} ...${looks} onClick=${run} />`;
  return html`
    <section class=${classes("host", !peer && "here", isAway && "away")} aria-label="Host ${name}">
      <header>
        <${Icon} name="host" />
        <h3>${name}</h3>
        <small>${peer ? whose : "this machine"}</small>
        ${start}
      </header>
      ${residents}
      ${agents.length === 0 && html`<p class="faint">No agents here yet.</p>`}
      ${!!behind && html`<p class="faint">${count(behind, "change")} to catch up on.</p>`}
    </section>`;
}

/** @param {{agent: Mesh.Agent}} props */
function Resident({ agent }) {
  const { name, state, held, unread, owes, roles, person, branch, changes, suspended } = agent;
  const task = useMesh().tasks.find((it) => it.state === "claimed" && it.holder === name);
  const facts = [unread > 0 && `${unread} unread`, owes > 0 && `owes ${count(owes, "answer")}`];
  const note = [person && `${person}'s`, opening(task?.title ?? roles.join(", ")), ...facts]
    .filter(Boolean)
    .join(" · ");
  return html`
    <a class="resident" href=${href("agents", name)} title=${safe(held ?? "")}>
      <${Dot} state=${state} />
      <span class="label">
        <strong>${shortName(name)}</strong><small>${note}</small>
        <${Branch} branch=${branch} changes=${changes} />
        <${SuspensionBadge} suspended=${suspended} />
      </span>
      <${Badge} is=${state} />
    </a>`;
}

// One agent: its tab or its messages, and what can be done to it.

import { useEffect, useRef, useState } from "preact/hooks";
import { useMesh } from "../../node/mesh.js";
import { fullName, shortName } from "../../node/projects.js";
import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { Page } from "../../ui/page.js";
import { Badge, Button, Empty, Said, Whose } from "../../ui/parts.js";
import { href } from "../../ui/router.js";
import { deliver, forget, interrupt, resume, stop } from "../agents.js";
import { Direct } from "../chat/direct.js";
import { WorkBar } from "../work/bar.js";
import { destinations, move } from "../work/move.js";
import { Tab } from "./tab.js";

/** An agent's address gains its project when a namesake starts, and the view stays with it.
 * @param {string} address */
function useAgentAt(address) {
  const { agents } = useMesh();
  const last = useRef({ address: "", full: "" });
  const full = last.current.address === address ? last.current.full : address;
  const agent =
    agents.find((it) => fullName(it) === full) ?? agents.find(({ name }) => name === address);
  if (agent) last.current = { address, full: fullName(agent) };
  return agent;
}

/** @param {{name: string, namesakes: Mesh.Agent[]}} props */
function Missing({ name, namesakes }) {
  if (namesakes.length === 0) {
    return html`<${Empty} icon="terminal" title="No such agent" text="It may have been forgotten" />`;
  }
  return html`
    <${Empty} icon="terminal" title="Which ${name}?" text="Several projects have one">
      <div class="actions">
        ${namesakes.map((it) => html`<a class="button" href=${href("agents", it.name)}>${it.name}</a>`)}
      </div>
    <//>`;
}

/** Another person has messages and no tab. @param {{parts: string[]}} props */
export function Agent({ parts: [address = "", view] }) {
  const { agents, inbox } = useMesh();
  const agent = useAgentAt(address);
  const name = agent?.name ?? address;
  useEffect(() => {
    if (name !== address) location.replace(href("agents", name, ...(view ? [view] : [])));
  }, [name, address, view]);
  const [wanted, setWanted] = useState({ name, pane: 0 });
  const want = (/** @type {number} */ pane) => setWanted({ name, pane });
  const messages = html`<${Direct} key=${name} name=${name} />`;
  if (!agent) {
    const namesakes = agents.filter((it) => shortName(it.name) === name);
    const none = html`<${Missing} name=${name} namesakes=${namesakes} />`;
    return html`<${Page} title=${name} fills>${view && !namesakes.length ? messages : none}<//>`;
  }

  const tab = html`
    <${Tab} key=${name} agent=${agent} wanted=${wanted.name === name ? wanted.pane : 0}
      setWanted=${want} />`;
  const mail = [...inbox.to_answer, ...inbox.to_consume, ...inbox.unread];
  const waiting = mail.filter(({ from }) => from === name).length;
  const about = html`
    <${Badge} is=${agent.state} /><${Whose} person=${agent.person} />
    <span class="label">on ${agent.node}</span>`;
  const held = html`
    <span class="held label" title=${agent.held}><${Said} text="mail waits: ${agent.held}" /></span>
    ${agent.pid !== null && html`<${Button} label="Deliver" onClick=${() => deliver(agent)} />`}`;
  return html`
    <${Page} title=${name} about=${about} actions=${html`<${Controls} agent=${agent} />`} fills>
      <div class="room">
        <${WorkBar} agent=${agent} opened=${want} />
        <nav class="tabs" aria-label="Views of ${name}">
          <a href=${href("agents", name)} aria-current=${!view && "page"}>
            <${Icon} name="terminal" />Terminal
          </a>
          <a href=${href("agents", name, "messages")} aria-current=${!!view && "page"}>
            <${Icon} name="message" />Messages
            ${waiting > 0 && html`<span class="count">${waiting}</span>`}
          </a>
          <span class="spring" />
          ${agent.held && held}
        </nav>
        ${view ? messages : tab}
      </div>
    <//>`;
}

/** @param {{agent: Mesh.Agent}} props */
function Controls({ agent }) {
  const hosts = destinations(agent, useMesh().status);
  if (agent.state === "unreachable") return null;
  const moving =
    hosts.length > 0 &&
    html`<${Button} look="brief" icon="move" label="Move" onClick=${() => move(agent, hosts)} />`;
  if (agent.state === "stopped") {
    if (agent.person) return null;
    return html`
      ${moving}
      <${Button} look="brief" icon="trash" label="Forget" onClick=${() => forget(agent)} />
      <${Button} look="brief primary" icon="play" label="Start again"
        onClick=${() => resume(agent)} />`;
  }
  return html`
    ${moving}
    <${Button} look="brief" icon="pause" label="Interrupt" onClick=${() => interrupt(agent)} />
    <${Button} look="brief" icon="stop" label="Stop" onClick=${() => stop(agent)} />`;
}

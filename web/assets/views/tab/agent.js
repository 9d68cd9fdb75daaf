// One agent: its tab or its messages, and what can be done to it.

import { useMesh } from "../../node/mesh.js";
import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { Page } from "../../ui/page.js";
import { Badge, Button, Empty, Said, Whose } from "../../ui/parts.js";
import { href } from "../../ui/router.js";
import { deliver, forget, interrupt, resume, stop } from "../agents.js";
import { Direct } from "../chat/direct.js";
import { Tab } from "./tab.js";

/** Another person has messages and no tab. @param {{parts: string[]}} props */
export function Agent({ parts: [name = "", view] }) {
  const { agents, inbox } = useMesh();
  const agent = agents.find((it) => it.name === name);
  const messages = html`<${Direct} key=${name} name=${name} />`;
  if (!agent) {
    const none = html`
      <${Empty} icon="terminal" title="No such agent" text="It may have been forgotten" />`;
    return html`<${Page} title=${name} fills>${view ? messages : none}<//>`;
  }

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
        ${view ? messages : html`<${Tab} key=${name} agent=${agent} />`}
      </div>
    <//>`;
}

/** @param {{agent: Mesh.Agent}} props */
function Controls({ agent }) {
  if (agent.state === "unreachable") return null;
  if (agent.state === "stopped") {
    if (agent.person) return null;
    return html`
      <${Button} look="brief" icon="trash" label="Forget" onClick=${() => forget(agent)} />
      <${Button} look="brief primary" icon="play" label="Start again"
        onClick=${() => resume(agent)} />`;
  }
  return html`
    <${Button} look="brief" icon="pause" label="Interrupt" onClick=${() => interrupt(agent)} />
    <${Button} look="brief" icon="stop" label="Stop" onClick=${() => stop(agent)} />`;
}

// One agent: its tab or its messages, and what can be done to it.

import { useEffect, useRef } from "preact/hooks";
import { useMesh } from "../../node/mesh.js";
import { fullName, shortName } from "../../node/projects.js";
import { useAtom } from "../../ui/atom.js";
import { narrow } from "../../ui/hooks.js";
import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { Offers } from "../../ui/offers.js";
import { Page } from "../../ui/page.js";
import { Badge, Empty, Said, Whose } from "../../ui/parts.js";
import { href, options } from "../../ui/router.js";
import { deliver, forget, interrupt, openShell, resume, stop } from "../agents.js";
import { SuspensionBadge, suspensionButtons } from "../budgets/suspension.js";
import { Direct } from "../chat/direct.js";
import { WorkBar } from "../work/bar.js";
import { move } from "../work/move.js";
import { Beside } from "./beside.js";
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
  const [shell, isNarrow] = [useAgentAt(useAtom(options).get("shell") ?? ""), useAtom(narrow)];
  useEffect(() => {
    if (name !== address) location.replace(href("agents", name, ...(view ? [view] : [])));
  }, [name, address, view]);
  const messages = html`<${Direct} key=${name} name=${name} />`;
  if (!agent) {
    const namesakes = agents.filter((it) => shortName(it.name) === name);
    const none = html`<${Missing} name=${name} namesakes=${namesakes} />`;
    return html`<${Page} title=${name} fills>${view && !namesakes.length ? messages : none}<//>`;
  }

  // Its panels are its host's, so on another host the tab starts afresh.
  const tab = html`
    <div class="split">
      <${Tab} key="${name} ${agent.node}" agent=${agent} />
      ${shell && !isNarrow && html`<${Beside} key=${shell.name} shell=${shell} back=${href("agents", name)} />`}
    </div>`;
  const delivering = { deliver: { label: "Deliver", run: deliver.bind(null, agent) } };
  const mail = [...inbox.to_answer, ...inbox.to_consume, ...inbox.unread];
  const waiting = mail.filter(({ from }) => from === name).length;
  const about = html`
    <${Badge} is=${agent.state} /><${Whose} person=${agent.person} />
    <span class="label">on ${agent.node}</span>`;
  const held = html`
    <span class="held label" title=${agent.held}><${Said} text="mail waits: ${agent.held}" /></span>
    <${Offers} item=${agent} buttons=${delivering} />`;
  const { suspended } = agent;
  const suspension =
    suspended &&
    html`
    <div class="suspension" role="status">
      <${SuspensionBadge} suspended=${suspended} />
      <p><${Said} text=${suspended.reason} /></p>
      <${Offers} item=${agent} buttons=${delivering} isExplained />
    </div>`;
  return html`
    <${Page} title=${name} about=${about} actions=${html`<${Controls} agent=${agent} />`} fills>
      <div class="room">
        <${WorkBar} agent=${agent} />
        <nav class="tabs" aria-label="Views of ${name}">
          <a href=${href("agents", name)} aria-current=${!view && "page"}>
            <${Icon} name="terminal" />Terminal
          </a>
          <a href=${href("agents", name, "messages")} aria-current=${!!view && "page"}>
            <${Icon} name="message" />Messages
            ${waiting > 0 && html`<span class="count">${waiting}</span>`}
          </a>
          <span class="spring" />
          ${agent.held && !suspended && held}
          <span class="actions"><${Offers} item=${agent}
            buttons=${suspensionButtons(agent, "brief")} /></span>
        </nav>
        ${suspension}
        ${view ? messages : tab}
      </div>
    <//>`;
}

/** @param {{agent: Mesh.Agent}} props */
function Controls({ agent }) {
  /** @param {string} label @param {import("../../ui/icon.js").IconName} icon
   * @param {(agent: Mesh.Agent, offer: Mesh.Offer) => unknown} does */
  const button = (label, icon, does) => ({
    label,
    icon,
    look: "brief",
    run: does.bind(null, agent),
  });
  const buttons = {
    shell: { ...button("Shell", "terminal", openShell), shortcut: "!" },
    move: button("Move", "move", move),
    interrupt: button("Interrupt", "pause", interrupt),
    stop: button("Stop", "stop", stop),
    forget: button("Forget", "trash", forget),
    start: { ...button("Start again", "play", resume), look: "brief primary" },
  };
  return html`<${Offers} item=${agent} buttons=${buttons} />`;
}

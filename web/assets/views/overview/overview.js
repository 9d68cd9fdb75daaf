// The first view: what needs a person, and then the mesh.

import { useMesh } from "../../node/mesh.js";
import { html } from "../../ui/html.js";
import { Page } from "../../ui/page.js";
import { Button, Empty, Said, Section, Warning } from "../../ui/parts.js";
import { count } from "../../ui/text.js";
import { startAgent } from "../agents.js";
import { NotificationsOffer } from "../notifications.js";
import { Activity } from "./activity.js";
import { invite } from "./invite.js";
import { MeshMap } from "./map.js";
import { Needs } from "./needs.js";

export function Overview() {
  const mesh = useMesh();
  const { status, agents } = mesh;
  const actions = html`
    <${Button} look="brief" icon="host" label="Invite a machine" 
      onClick=${() => invite(mesh)} />
    <${Button} look="brief primary" icon="plus" label="Start an agent"
      onClick=${() => startAgent(mesh)} />`;
  const welcome = html`
    <${Empty} icon="terminal" title="Start your first agent"
      text="It runs in a terminal that outlives this page, and can message any other. From a
        shell, that is \`tabmesh run NAME --harness claude\`">
      <${Button} look="primary" label="Start one" onClick=${() => startAgent(mesh)} />
    <//>`;
  const about = `${count(status.peers.length + 1, "host")}, ${count(agents.length, "agent")}`;
  return html`
    <${Page} title="Overview" about=${about} actions=${actions}>
      <${Needs} />
      <${NotificationsOffer} />
      ${status.warnings.map((text) => html`<${Warning}><${Said} text=${text} /><//>`)}
      <${Section} title="Mesh"><${MeshMap} /><//>
      ${agents.length === 0 && welcome}
      <${Activity} />
    <//>`;
}

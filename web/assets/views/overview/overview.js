// The first view: what needs a person, and then the mesh.

import { outage } from "../../node/link.js";
import { useMesh } from "../../node/mesh.js";
import { useAtom } from "../../ui/atom.js";
import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { Page } from "../../ui/page.js";
import { Avatar, Button, Empty, Said, Section, Warning } from "../../ui/parts.js";
import { href } from "../../ui/router.js";
import { count } from "../../ui/text.js";
import { startAgent } from "../agents.js";
import { ApprovalCards } from "../approvals.js";
import { Letter } from "../chat/message.js";
import { RequestCards } from "../people.js";
import { Activity } from "./activity.js";
import { invite } from "./invite.js";
import { MeshMap } from "./map.js";

/** More would push the map out of sight. */
const MAIL_SHOWN = 3;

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
      ${status.warnings.map((text) => html`<${Warning}><${Said} text=${text} /><//>`)}
      <${Section} title="Mesh"><${MeshMap} /><//>
      ${agents.length === 0 && welcome}
      <${Activity} />
    <//>`;
}

function Needs() {
  const { approvals, needs } = useMesh();
  const isKnown = !useAtom(outage);
  const calm = html`<p class="calm"><${Icon} name="check" />Nothing needs you.</p>`;
  if (needs.count === 0) return isKnown && calm;
  const mail = needs.mail.slice(0, MAIL_SHOWN);
  const above = approvals.length + needs.stalled.length;
  const more = needs.count - above - needs.requests.length - mail.length;
  const stalled = needs.stalled.map(
    ({ name, node, stalled }) => html`
      <article key=${name} class="card need message">
        <${Avatar} name=${name} />
        <div class="content">
          <header>
            <strong>${name}</strong><span>is waiting for you on ${node}</span>
          </header>
          <p><${Said} text=${stalled ?? ""} /></p>
          <div class="actions"><a class="button primary"
            href=${href("agents", name)}>Open its tab</a></div>
        </div>
      </article>`,
  );
  return html`
    <${Section} title="Needs you" count=${needs.count}
      actions=${more > 0 && html`<a href=${href("inbox")}>${more} more in the inbox</a>`}>
      <div class="needs">
        <${ApprovalCards} approvals=${approvals} />
        ${stalled}
        <${RequestCards} above=${above} />
        ${mail.map((it) => html`<${Letter} key=${it.id} message=${it} />`)}
      </div>
    <//>`;
}

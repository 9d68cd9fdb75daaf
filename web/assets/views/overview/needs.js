// What waits for a person: approvals, stalled agents, requests for consent, and questions.

import { outage } from "../../node/link.js";
import { useMesh } from "../../node/mesh.js";
import { useAtom } from "../../ui/atom.js";
import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { Avatar, Said, Section } from "../../ui/parts.js";
import { href } from "../../ui/router.js";
import { ApprovalCards } from "../approvals.js";
import { Letter } from "../chat/message.js";
import { RequestCards } from "../people.js";

/** More would push the map out of sight. */
const MAIL_SHOWN = 3;

export function Needs() {
  const { approvals, needs } = useMesh();
  const isKnown = !useAtom(outage);
  const calm = html`<p class="calm"><${Icon} name="check" />Nothing needs you.</p>`;
  if (needs.count === 0) return isKnown && calm;
  const mail = needs.mail.slice(0, MAIL_SHOWN);
  const above = approvals.length + needs.stalled.length;
  const more = needs.count - above - needs.requests.length - mail.length;
  const stalled = needs.stalled.map(
    ({ name, node, stalled, suspended }) => html`
      <article key=${name} class="card need message">
        <${Avatar} name=${name} />
        <div class="content">
          <header>
            <strong>${name}</strong><span>is waiting for you on ${node}</span>
          </header>
          <p><${Said} text=${stalled ?? ""} /></p>
          <div class="actions">
            <a class="button primary" href=${href("agents", name)}>Open its tab</a>
            ${suspended && html`<a class="button" href=${href("budgets")}>See the budgets</a>`}
          </div>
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

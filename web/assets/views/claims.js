// Who holds what.

import { useMesh } from "../node/mesh.js";
import { on, useQuery } from "../node/query.js";
import { form, lastingForm } from "../ui/dialog.js";
import { html } from "../ui/html.js";
import { Offers } from "../ui/offers.js";
import { Page } from "../ui/page.js";
import { Badge, Button, Empty, Said, Table, Warning, who } from "../ui/parts.js";
import { href } from "../ui/router.js";
import { safe } from "../ui/text.js";

const COLUMNS = ["Holder", "Host", "Status", "Fence", ""];

export function Claims() {
  const { claims, tasks } = useMesh();
  const arbiter = useQuery("arbiter", {}, on("peer", "poll")).value;
  const hasProjects = claims.some(({ project }) => project);
  const columns = ["Resource", ...(hasProjects ? ["Project"] : []), ...COLUMNS];
  const rows = claims.map((claim) => {
    const task = tasks.find(({ id }) => id === claim.task);
    const buttons = { release: { label: "Release", run: release.bind(null, claim) } };
    return [
      [claim.repository, claim.resource, claim.holder, claim.node].join(),
      claim.task
        ? html`<a href=${href("tasks", claim.task)}>Task: ${safe(task?.title ?? claim.task)}</a>`
        : html`<code class="subject">${safe(claim.resource)}</code>`,
      ...(hasProjects ? [claim.project ?? task?.project] : []),
      who(claim.holder),
      claim.node,
      html`<${Badge} is=${claim.status} />`,
      claim.fence,
      html`<${Offers} item=${claim} buttons=${buttons} />`,
    ];
  });
  const none = html`
    <${Empty} icon="claim" title="Nothing is claimed"
      text="A claim keeps two agents off the same file, folder or name. An agent takes one with
        \`tabmesh claim PATH\`" />`;
  return html`
    <${Page} title="Claims" about=${arbiter && `Confirmed by ${arbiter.node}`}
      actions=${html`<${Button} look="brief" icon="plus" label="Claim a name"
        onClick=${() => claimName()} />`}>
      ${
        arbiter?.obstacle &&
        html`<${Warning}><${Said} text="new claims are provisional: ${arbiter.obstacle}" /><//>`
      }
      ${rows.length ? html`<${Table} columns=${columns} rows=${rows} />` : none}
    <//>`;
}

const claimName = lastingForm("claim a name", () => ({
  title: "Claim a name",
  about: "It is yours until you release it.",
  fields: { name: { label: "Name", placeholder: "staging", required: true } },
  action: "Claim",
  submit: ({ name }, _, act) => act("claim", { names: [name] }),
}));

/** @param {Mesh.Claim} claim @param {Mesh.Offer} offer */
function release({ resource, repository, holder, task: id }, offer) {
  const what = repository
    ? { places: [{ root_commit: repository, folder: resource }] }
    : { names: [resource] };
  form({
    title: `Release ${safe(resource)}?`,
    about: `It is held by ${who(holder)}. Anyone may then take it.`,
    action: "Release it",
    dangerous: true,
    submit: (_values, _changed, act) =>
      id ? act("task_release", { id }, offer) : act("release", what, offer),
  });
}

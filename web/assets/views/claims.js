// Who holds what.

import { act } from "../node/link.js";
import { useMesh } from "../node/mesh.js";
import { on, useQuery } from "../node/query.js";
import { form } from "../ui/dialog.js";
import { html } from "../ui/html.js";
import { Page } from "../ui/page.js";
import { Badge, Button, Empty, Said, Table, Warning, who } from "../ui/parts.js";
import { href } from "../ui/router.js";
import { safe } from "../ui/text.js";

const COLUMNS = ["Holder", "Host", "Status", "Fence", ""];

export function Claims() {
  const { claims, tasks, status } = useMesh();
  const arbiter = useQuery("arbiter", {}, on("peer", "poll")).value;
  const hasProjects = claims.some(({ project }) => project);
  const columns = ["Resource", ...(hasProjects ? ["Project"] : []), ...COLUMNS];
  const rows = claims.map((claim) => {
    const task = tasks.find(({ id }) => id === taskOf(claim));
    return [
      [claim.repository, claim.resource, claim.holder, claim.node].join(),
      task
        ? html`<a href=${href("tasks", task.id)}>Task: ${safe(task.title)}</a>`
        : html`<code class="subject">${safe(claim.resource)}</code>`,
      ...(hasProjects ? [claim.project ?? task?.project] : []),
      who(claim.holder),
      claim.node,
      html`<${Badge} is=${claim.status} />`,
      claim.fence,
      claim.node === status.node &&
        html`<${Button} label="Release" onClick=${() => release(claim)} />`,
    ];
  });
  const none = html`
    <${Empty} icon="claim" title="Nothing is claimed"
      text="A claim keeps two agents off the same file, folder or name. An agent takes one with
        \`tabmesh claim PATH\`" />`;
  return html`
    <${Page} title="Claims" about=${arbiter && `Confirmed by ${arbiter.node}`}
      actions=${html`<${Button} look="brief" icon="plus" label="Claim a name"
        onClick=${claimName} />`}>
      ${
        arbiter?.obstacle &&
        html`<${Warning}><${Said} text="new claims are provisional: ${arbiter.obstacle}" /><//>`
      }
      ${rows.length ? html`<${Table} columns=${columns} rows=${rows} />` : none}
    <//>`;
}

/** @param {Mesh.Claim} claim */
function taskOf({ repository, resource }) {
  return repository ? undefined : /^task (\w{12})$/.exec(resource)?.[1];
}

function claimName() {
  form({
    title: "Claim a name",
    about: "It is yours until you release it.",
    fields: { name: { label: "Name", placeholder: "staging", required: true } },
    action: "Claim",
    submit: ({ name }) => act("claim", { names: [name] }),
  });
}

/** @param {Mesh.Claim} claim */
function release(claim) {
  const [{ resource, repository, holder }, id] = [claim, taskOf(claim)];
  const what = repository
    ? { places: [{ root_commit: repository, folder: resource }] }
    : { names: [resource] };
  form({
    title: `Release ${safe(resource)}?`,
    about: `It is held by ${who(holder)}. Anyone may then take it.`,
    action: "Release it",
    dangerous: true,
    submit: () => (id ? act("task_release", { id }) : act("release", what)),
  });
}

import { useEffect, useRef } from "preact/hooks";
import { extensions } from "../node/extensions.js";
import { outage } from "../node/link.js";
import { hostNames, useMesh } from "../node/mesh.js";
import { byProject, shortName } from "../node/projects.js";
import { useAtom } from "../ui/atom.js";
import { classes, html } from "../ui/html.js";
import { Icon } from "../ui/icon.js";
import { drawerOpen } from "../ui/page.js";
import { Button, Dot } from "../ui/parts.js";
import { href, route } from "../ui/router.js";
import { safe } from "../ui/text.js";
import { startAgent } from "../views/agents.js";
import { CAUSES } from "../views/budgets/suspension.js";
import { makeChannel } from "../views/chat/channel.js";
import { NotificationsButton } from "../views/notifications.js";
import { Branch } from "../views/work/changes.js";
import { showKeys } from "./keys.js";
import { openPalette } from "./palette.js";
import { PLACES } from "./places.js";
import { nextTheme, theme } from "./theme.js";

/** The node counts unread posts no further. */
const MOST_UNREAD = 100;

export function Sidebar() {
  const mesh = useMesh();
  const [failure, shade, isOpen] = [useAtom(outage), useAtom(theme), useAtom(drawerOpen)];
  const finder = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => void (isOpen && finder.current?.focus()), [isOpen]);

  const places = PLACES.map(
    ({ path, title, icon, count, urgent }) => html`
      <${Entry} to=${[path]} label=${title} count=${count?.(mesh)} look=${urgent && "urgent"}>
        <${Icon} name=${icon} />
      <//>`,
  );
  const pages = useAtom(extensions)
    .views.filter(({ slot }) => slot === "page")
    .map(
      ({ name, title }) => html`
        <${Entry} key=${name} to=${["plugins", name]} label=${safe(title)}>
          <${Icon} name="plugin" />
        <//>`,
    );
  const channels = mesh.channels
    .filter(({ archived }) => !archived)
    .map(
      ({ name, unread, readers }) => html`
        <${Entry} key=${name} to=${["channels", name]} label=${name} look="fresh"
          note=${readers && "private"}
          count=${unread < MOST_UNREAD ? unread : `${MOST_UNREAD - 1}+`}>
          <${Icon} name=${readers ? "claim" : "channel"} />
        <//>`,
    );
  const hosted = hostNames(mesh).flatMap((host) => mesh.agents.filter(({ node }) => node === host));
  /** @param {Mesh.Agent} agent */
  const entry = ({ name, node, state, person, branch, changes, suspended }) => html`
    <${Entry} key=${name} to=${["agents", name]} label=${shortName(name)}
      note=${person ? `${person}'s` : suspended ? CAUSES[suspended.cause] : node}
      below=${html`<${Branch} branch=${branch} changes=${changes} />`}>
      <${Dot} state=${state} />
    <//>`;
  const agents = byProject(hosted, hosted).flatMap(({ heading, agents }) => [
    heading && html`<h3 key="project ${heading}" class="project label">${heading}</h3>`,
    ...agents.map(entry),
  ]);
  return html`
    <nav class="sidebar" aria-label="Main">
      <div class="brand"><img src="/icon.svg" alt="" width="24" height="24" />tabmesh</div>
      <button type="button" class="finder" ref=${finder} onClick=${() => openPalette()}>
        <${Icon} name="search" /><span>Search or go to</span><kbd>/</kbd>
      </button>
      <div class="entries">
        ${places}
        ${pages}
        <h2>Channels<${Button} look="quiet" icon="plus" label="Make a channel"
          onClick=${() => makeChannel()} /></h2>
        ${channels}
        <h2>Agents<${Button} look="quiet" icon="plus" label="New agent"
          onClick=${() => startAgent(mesh)} /></h2>
        ${agents.length ? agents : html`<p class="faint">None yet</p>`}
      </div>
      <footer>
        <${Dot} state=${failure ? "down" : "online"} />
        <span class="label">${mesh.status.node}</span>
        <${NotificationsButton} />
        <${Button} look="quiet" icon="keys" label="Keys" onClick=${showKeys} />
        <${Button} look="quiet" icon="theme" label="Theme: ${shade}" data-repeats
          onClick=${nextTheme} />
      </footer>
    </nav>`;
}

/** @param {{to: string[], label: string, note?: string, count?: number | string, look?: string,
 *   below?: import("../ui/html.js").Children, children: import("../ui/html.js").Children}} props */
function Entry({ to, label, note, count, look, below, children }) {
  const here = useAtom(route);
  const isCurrent = to.every((part, at) => part === (here[at] ?? ""));
  const closeDrawer = () => {
    drawerOpen.value = false;
  };
  return html`
    <a class=${classes("entry", !!count && look)} href=${href(...to)} onClick=${closeDrawer}
      aria-current=${isCurrent && "page"}>
      ${children}
      <span class="label">${label}</span>
      ${note && html`<small>${note}</small>`}
      ${!!count && html`<span class="count">${count}</span>`}
      ${below}
    </a>`;
}

// The whole page: the sidebar, the view that the address names, and what floats over them.

import { useEffect, useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { extensions } from "../node/extensions.js";
import { outage, status } from "../node/link.js";
import { MeshContext, useMesh, useMeshQueries } from "../node/mesh.js";
import { isProxied } from "../node/session.js";
import { useAtom } from "../ui/atom.js";
import { Dialogs } from "../ui/dialog.js";
import { useResize } from "../ui/hooks.js";
import { classes, html } from "../ui/html.js";
import { Jobs } from "../ui/jobs.js";
import { drawerOpen, Page } from "../ui/page.js";
import { Said, Trouble } from "../ui/parts.js";
import { WaysContext } from "../ui/remedy.js";
import { href, route } from "../ui/router.js";
import { Toast } from "../ui/toast.js";
import { ApprovalCards } from "../views/approvals.js";
import { Waiting } from "../views/chat/waiting.js";
import { Dock } from "../views/plugins/dock.js";
import { useShortcuts } from "./keys.js";
import { Pairing } from "./pairing.js";
import { viewAt } from "./places.js";
import { Sidebar } from "./sidebar.js";
import { wayTo } from "./ways.js";

export function App() {
  const [known, failure] = [useAtom(status), useAtom(outage)];
  if (isProxied && failure?.code === "locked") return html`<${Pairing} />`;
  if (known) return html`<${Shell} status=${known} />`;
  return (
    failure &&
    html`
      <${Lines} />
      <main class="gate">
        <img src="/icon.svg" alt="" width="48" height="48" />
        <h1><${Said} text=${failure.message} /></h1>
        <p><${Said} text=${failure.hint} /></p>
        ${
          failure.code === "locked" &&
          html`<p>Each address works once, and then it prints the next.</p>`
        }
      </main>
      <${Toast} />`
  );
}

/** @param {{status: Mesh.Status}} props */
function Shell({ status }) {
  const { mesh, error } = useMeshQueries(status);
  const [parts, isOpen, isCut] = [useAtom(route), useAtom(drawerOpen), !!useAtom(outage)];
  const main = useRef(/** @type {HTMLElement | null} */ (null));
  const needs = mesh?.needs.count;
  const closeDrawer = () => {
    drawerOpen.value = false;
  };
  useShortcuts();
  useLayoutEffect(closeDrawer, [parts]);
  useEffect(() => {
    document.title = `${needs ? `(${needs}) ` : ""}tabmesh · ${status.node}`;
  }, [needs, status.node]);

  const lines = html`<${Lines}><${Outage} />${error && html`<${Trouble} error=${error} />`}<//>`;
  if (!mesh) return lines;
  return html`
    <${MeshContext.Provider} value=${mesh}><${WaysContext.Provider} value=${wayTo.bind(null, mesh)}>
      <button type="button" class="button skip" onClick=${() => main.current?.focus()}>
        Skip to the view
      </button>
      <div class=${classes("shell", isOpen && "open", !!needs && "needy", isCut && "cut")}>
        <${Sidebar} />
        <div class="scrim" onClick=${closeDrawer} />
        <main ref=${main} tabindex="-1">
          ${lines}
          <${FirstApproval} place=${parts[0] ?? ""} />
          <${View} key=${parts[0]} parts=${parts} />
          <${Dock} />
        </main>
      </div>
      <${Dialogs} />
      <${Toast} />
    <//><//>`;
}

/** What stands above every view. A toast comes below it.
 * @param {{children?: import("../ui/html.js").Children}} props */
function Lines({ children }) {
  const ref = useRef(/** @type {HTMLElement | null} */ (null));
  useResize(ref, () =>
    document.body.style.setProperty("--lines", `${ref.current?.offsetHeight ?? 0}px`),
  );
  return html`<div class="lines" ref=${ref}>${children}<${Waiting} /><${Jobs} /></div>`;
}

/** An approval stands above a plugin's page or dialog, unless the view lists it anyway.
 * @param {{place: string}} props */
function FirstApproval({ place }) {
  const [{ approvals }, { dialogs }] = [useMesh(), useAtom(extensions)];
  const isListed = place === "" || place === "approvals";
  if (approvals.length === 0 || isListed || (place !== "plugins" && !dialogs.length)) return null;
  return html`
    <section class="first-approval" aria-label="Approval">
      <${ApprovalCards} approvals=${approvals.slice(0, 1)} />
      ${approvals.length > 1 && html`<a href=${href("approvals")}>All ${approvals.length} approvals</a>`}
    </section>`;
}

/** A view that fails takes no other with it. @param {{parts: string[]}} props */
function View({ parts: [name = "", ...rest] }) {
  const [error] = useErrorBoundary(reportError);
  if (error) return html`<${Page} title="This view failed"><${Trouble} error=${error} /><//>`;
  return html`<${viewAt(name)} parts=${rest} />`;
}

function Outage() {
  const failure = useAtom(outage);
  return (
    failure &&
    html`
      <div class="outage" role="alert">
        <span class="spinner" />
        <span>
          <strong>Reconnecting.</strong>${" "}
          <${Said} text=${`${failure.message}; ${failure.hint}`} />
        </span>
      </div>`
  );
}

// A tab's panes, where the node's layout puts them. A phone shows one at a time.

import { useEffect, useRef, useState } from "preact/hooks";
import { call, follow } from "../../node/api.js";
import { outage } from "../../node/link.js";
import { useAtom } from "../../ui/atom.js";
import { narrow } from "../../ui/hooks.js";
import { html } from "../../ui/html.js";
import { Offers } from "../../ui/offers.js";
import { Button } from "../../ui/parts.js";
import { count, safe } from "../../ui/text.js";
import { PluginPanel } from "../plugins/panel.js";
import { useCells } from "./cells.js";
import { Panel } from "./panel.js";
import { openPanel, submitReview } from "./review.js";
import { showPane, useShownPane } from "./shown.js";
import { Terminal } from "./terminal.js";

const RETRY_MS = 2_000;

/** Until the node has said otherwise. @type {Mesh.Layout} */
const BARE = {
  size: { cols: 1, rows: 1 },
  focus: 0,
  unsent: 0,
  panes: [
    {
      id: 0,
      rect: { x: 0, y: 0, width: 1, height: 1 },
      inner: { x: 0, y: 0, width: 1, height: 1 },
      title: "",
      format: null,
      view: null,
      error: null,
      rows: 0,
      overflow_rows: 0,
      revision: 0,
      pointed: 0,
    },
  ],
};

/** Null until the node has answered or failed to.
 * @param {Mesh.Agent} agent @param {Mesh.Size | null} size @param {boolean} isCut */
function useLayout({ name: agent, node }, size, isCut) {
  // Each host has a layout of its own.
  const [known, setKnown] = useState(
    /** @type {{node: string, layout: Mesh.Layout} | null} */ (null),
  );
  const [tries, setTries] = useState(0);
  useEffect(() => {
    if (!size || isCut) return;
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    let timer;
    const stream = follow(
      { op: "follow_layout", agent, size },
      (/** @type {Mesh.Line<Mesh.Layout>} */ { item }) => item && setKnown({ node, layout: item }),
      () => {
        setKnown((last) => (last?.node === node ? last : { node, layout: BARE }));
        timer = setTimeout(() => setTries(tries + 1), RETRY_MS);
      },
    );
    return () => {
      clearTimeout(timer);
      stream.close();
    };
  }, [agent, node, size, isCut, tries]);
  if (known) return known.node === node ? known.layout : BARE;
  return isCut ? BARE : null;
}

/** @param {{agent: Mesh.Agent}} props */
export function Tab({ agent }) {
  const { name, node, state } = agent;
  const room = useRef(/** @type {HTMLElement | null} */ (null));
  const [failure, isNarrow] = [useAtom(outage), useAtom(narrow)];
  const cut =
    failure?.message ?? (state === "unreachable" ? `its host, ${node}, is out of reach` : null);
  const layout = useLayout(agent, useCells(room), cut !== null);
  const { panes, size, unsent, focus } = layout ?? { ...BARE, panes: [] };
  const shown = useShownPane(name, panes);

  const frames = panes.map((pane) => {
    const { x, y, width, height } = pane.rect;
    const [across, down] = [100 / size.cols, 100 / size.rows];
    const tile = {
      left: `${x * across}%`,
      top: `${y * down}%`,
      width: `${width * across}%`,
      height: `${height * down}%`,
    };
    const onFocusIn = () => {
      // Only a courtesy to the agent and to other viewers.
      if (pane.id !== focus) call("focus", { agent: name, pane: String(pane.id) }).catch(() => {});
    };
    const isInSight = !isNarrow || pane.id === shown;
    const panel = pane.view
      ? html`<${PluginPanel} agent=${name} pane=${pane} isInSight=${isInSight} />`
      : html`<${Panel} agent=${agent} pane=${pane} />`;
    return html`
      <div key=${pane.id} class="pane" style=${isNarrow ? {} : tile} onFocusIn=${onFocusIn}
        inert=${!isInSight}>
        ${pane.id === 0 ? html`<${Terminal} agent=${agent} cut=${cut} />` : panel}
      </div>`;
  });
  const switches = panes.map(
    ({ id, title }) => html`
      <button key=${id} type="button" aria-pressed=${id === shown} onClick=${() => showPane(name, id)}>
        ${id === 0 ? "Terminal" : safe(title)}
      </button>`,
  );
  const review = html`
    <${Button} look="primary" label="Send ${count(unsent, "comment")}"
      onClick=${() => submitReview(name)} />`;
  const opening = {
    attach: { label: "Open a panel", icon: "panel", look: "brief", run: () => openPanel(agent) },
  };
  return html`
    <div class="tab">
      <div class="panes" ref=${room}>${frames}</div>
      <footer>
        ${isNarrow && panes.length > 1 && html`<div class="segments">${switches}</div>`}
        ${!isNarrow && html`<small><kbd>Ctrl \\</kbd> leaves the terminal</small>`}
        <span class="spring" />
        ${unsent > 0 && review}
        <${Offers} item=${agent} buttons=${opening} />
      </footer>
    </div>`;
}

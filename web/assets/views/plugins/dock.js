// What plugins show below every view. It has room of its own, and so never covers an approval.

import { useRef } from "preact/hooks";
import { extensions } from "../../node/extensions.js";
import { useAtom } from "../../ui/atom.js";
import { useSteady } from "../../ui/hooks.js";
import { html } from "../../ui/html.js";
import { Button, Trouble } from "../../ui/parts.js";
import { safe } from "../../ui/text.js";
import { useCells } from "../tab/cells.js";
import { dismiss, runs } from "./commands.js";
import { Plan } from "./plan.js";
import { identity, Question } from "./question.js";
import { useRendering } from "./rendering.js";

/** A command that is quicker than this shows only its answer. */
const QUICK_MS = 500;

export function Dock() {
  const [{ dialogs, views }, all] = [useAtom(extensions), useAtom(runs)];
  const [dialog] = dialogs;
  // One that waits for its own question needs no spinner.
  const shown = all.filter(({ cancel, plugin }) => !(cancel && dialog && plugin === dialog.plugin));
  const question =
    dialog &&
    html`<${Question} key=${identity(dialog)} dialog=${dialog} waiting=${dialogs.length - 1} />`;
  return html`
    <div class="dock" aria-live="polite">
      ${question}
      ${shown.map((run) => html`<${Outcome} key=${run} run=${run} />`)}
    </div>
    ${views.some(({ slot }) => slot === "status") && html`<${StatusLine} />`}`;
}

/** @param {{run: import("./commands.js").Run}} props */
function Outcome({ run }) {
  const { line, cancel, answer, error } = run;
  const isSlow = useSteady(run, QUICK_MS);
  const command = html`<code class="label">:${safe(line)}</code>`;
  if (cancel) {
    const running = html`
      <div class="outcome">
        ${command}<div><span class="spinner" role="img" aria-label="Running" /></div>
        <${Button} label="Call off" onClick=${cancel} />
      </div>`;
    return isSlow && running;
  }
  return html`
    <div class="outcome">
      ${command}
      <div>${answer ? html`<pre>${safe(answer)}</pre>` : html`<${Trouble} error=${error} asIs />`}</div>
      <${Button} look="quiet" icon="close" label="Dismiss" onClick=${() => dismiss(run)} />
    </div>`;
}

/** @param {Mesh.Placed} item */
function isBlank(item) {
  return item.kind === "text" && !item.lines.flat().some(({ text }) => text.trim());
}

/** With nothing to show it has no height, but still a width to be composed for. */
function StatusLine() {
  const room = useRef(/** @type {HTMLElement | null} */ (null));
  const cells = useCells(room);
  const { plan, size, error } = useRendering({}, cells && { cols: cells.cols, rows: 1 });
  const isFilled = plan && !plan.items.every(isBlank);
  return html`
    <div class="status-line">
      <div ref=${room}>
        ${isFilled && html`<${Plan} plan=${plan} size=${size} />`}
        ${error instanceof Error && html`<p data-tone="bad">${safe(error.message)}</p>`}
      </div>
    </div>`;
}

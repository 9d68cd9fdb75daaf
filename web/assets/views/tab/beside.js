// A shell's terminal, beside the tab of the agent for which it was opened.

import { outage } from "../../node/link.js";
import { useAtom } from "../../ui/atom.js";
import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { Terminal } from "./terminal.js";

/** @param {{shell: Mesh.Agent, back: string}} props */
export function Beside({ shell, back }) {
  const away = shell.state === "unreachable" ? `its host, ${shell.node}, is out of reach` : null;
  const cut = useAtom(outage)?.message ?? away;
  const hide = "Hide the shell, which goes on running";
  return html`
    <div class="tab beside">
      <div class="panes"><div class="pane"><${Terminal} agent=${shell} cut=${cut} /></div></div>
      <footer>
        <small class="label">${shell.name} on ${shell.node}</small>
        <span class="spring" />
        <a class="button quiet" href=${back} aria-label=${hide} title=${hide}><${Icon}
          name="close" /></a>
      </footer>
    </div>`;
}

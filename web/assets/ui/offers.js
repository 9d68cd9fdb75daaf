// Buttons for what the node says that an item allows. The page has no rules of its own about that.

import { Failure } from "../node/api.js";
import { closeDialog, inform } from "./dialog.js";
import { html } from "./html.js";
import { Button, Trouble } from "./parts.js";
import { complain } from "./toast.js";

/** @typedef {{actions?: Record<string, Mesh.Offer | undefined>}} Item */

/**
 * By action, in the order in which they show. If `run` fails, the page says why.
 * @typedef {Record<string, {label: string, icon?: import("./icon.js").IconName, look?: string,
 *   shortcut?: string, run: (offer: Mesh.Offer) => unknown}>} Buttons
 */

/** The offer, unless it is absent or refused. @param {Item} item @param {string} action */
export function offered({ actions }, action) {
  return actions?.[action]?.refusal ? undefined : actions?.[action];
}

/** One more button says why the others are missing, unless `isExplained` by `Refusals` nearby.
 * @param {{item: Item, buttons: Buttons, isExplained?: boolean}} props */
export function Offers({ item, buttons, isExplained }) {
  // The keys keep a button that has the focus from turning into another.
  const shown = Object.entries(buttons).map(([action, { run, shortcut, ...looks }]) => {
    const offer = offered(item, action);
    return (
      offer &&
      html`<${Button} key=${action} ...${looks} aria-keyshortcuts=${shortcut}
        onClick=${async () => Promise.resolve(run(offer)).catch(complain)} />`
    );
  });
  const refused = Object.keys(buttons).filter((action) => item.actions?.[action]?.refusal);
  const label = `Why not: ${refused.map((action) => buttons[action].label).join(", ")}`;
  const explain = () =>
    inform("Why not", html`<${Refusals} item=${item} buttons=${buttons} leave=${closeDialog} />`);
  const why = html`<${Button} key="why" look="quiet" icon="help" label=${label} onClick=${explain} />`;
  return [...shown, refused.length > 0 && !isExplained && why];
}

/** Each reason once, with the actions that it rules out.
 * @param {{item: Item, buttons: Record<string, {label: string}>, leave?: () => void}} props */
export function Refusals({ item: { actions = {} }, buttons, leave }) {
  const refused = Object.entries(buttons).flatMap(([action, { label }]) => {
    const refusal = actions[action]?.refusal;
    return refusal ? [{ label, refusal }] : [];
  });
  return [...Map.groupBy(refused, ({ refusal }) => refusal.message).values()].map(
    (group) => html`
      <div class="refusal">
        <small>Not available: ${group.map(({ label }) => label).join(", ")}</small>
        <${Trouble} error=${new Failure(group[0].refusal)} setting=${{ leave }} />
      </div>`,
  );
}

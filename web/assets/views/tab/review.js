// Opening files in a tab, and commenting on their lines. The comments live in the node.

import { call } from "../../node/api.js";
import { form } from "../../ui/dialog.js";
import { html } from "../../ui/html.js";
import { safe } from "../../ui/text.js";
import { complain, tell, warn } from "../../ui/toast.js";

/** @param {string} agent @param {(pane: number) => void} opened */
export function openPanel(agent, opened) {
  form({
    title: `Open a panel beside ${agent}`,
    fields: {
      path: {
        label: "A file in its folder",
        placeholder: "Empty for its uncommitted changes",
        mono: true,
      },
    },
    action: "Open",
    submit: async ({ path }) => {
      const source = path.trim() ? { path: path.trim() } : { diff: "HEAD" };
      opened((await call("open", { agent, ...source })).pane);
    },
  });
}

/** Rewrites the comment among these rows, or starts one on their lines.
 * @param {{agent: string, pane: string}} address
 * @param {Mesh.Selection | null | undefined} selection
 * @param {Mesh.Row[]} rows Those of them that are held. */
export async function comment(address, selection, rows) {
  const { agent } = address;
  if (!rows.some(({ place }) => place)) {
    const wanted = rows.find(({ comment }) => comment !== null)?.comment;
    const found = (await call("comments", { agent })).find(({ id }) => id === wanted);
    return found?.sent === false ? edit(agent, found) : tell("That comment has been sent");
  }
  // The node quotes the lines at once, since the file may change while the person writes.
  const begun = await call("comment_add", { ...address, selection });
  edit(agent, begun, () => call("comment_edit", { agent, id: begun.id }).catch(complain));
}

/** @param {string} agent @param {Mesh.Comment} comment @param {() => void} [cancelled] */
function edit(agent, { id, place, quote, text }, cancelled) {
  form({
    title: `Comment on ${safe(place.path)}:${place.line}`,
    about: html`<pre class="quote">${safe(quote.join("\n"))}</pre>`,
    fields: {
      text: {
        label: "Your comment",
        value: text,
        placeholder: text && "Empty removes it",
        rows: 4,
      },
    },
    action: "Keep it",
    submit: ({ text }) => call("comment_edit", { agent, id, text }),
    cancelled,
  });
}

/** @param {string} agent */
export function submitReview(agent) {
  form({
    title: `Send your comments to ${agent}`,
    about: "They go as one message, with every path, line and quote.",
    fields: { text: { label: "Summary", placeholder: "None", rows: 3 } },
    action: "Send",
    submit: async ({ text }) => {
      const { warning } = await call("review_submit", { agent, text });
      tell(`Sent to ${agent}`);
      warn(warning);
    },
  });
}

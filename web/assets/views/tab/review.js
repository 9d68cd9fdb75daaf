// Opening files in a tab, and commenting on their lines. The comments live in the node.

import { act } from "../../node/act.js";
import { call } from "../../node/api.js";
import { dialog, lastingForm } from "../../ui/dialog.js";
import { html } from "../../ui/html.js";
import { offered } from "../../ui/offers.js";
import { safe } from "../../ui/text.js";
import { complain, tell } from "../../ui/toast.js";
import { showPane } from "./shown.js";

export const openPanel = lastingForm("open a panel", (/** @type {Mesh.Agent} */ item) => {
  const [agent, hasDiff] = [item.name, !!offered(item, "diff")];
  return {
    title: `Open a panel beside ${agent}`,
    fields: {
      path: {
        label: "A file in its folder",
        placeholder: hasDiff ? "Empty for its uncommitted changes" : undefined,
        required: !hasDiff,
        mono: true,
      },
    },
    action: "Open",
    submit: async ({ path }, _, act) => {
      const source = path.trim() ? { path: path.trim() } : { diff: "HEAD" };
      showPane(agent, (await act("open", { agent, ...source })).pane);
    },
  };
});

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
  const begun = await act("comment_add", { ...address, selection });
  // A double click gets one comment twice, and its form may be in use by now.
  if (!dialog.value) edit(agent, begun);
}

const edit = lastingForm(
  "comment on lines",
  /** @param {string} agent @param {Mesh.Comment} comment */
  (agent, { id, place, quote, text }) => ({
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
    submit: ({ text }, _, act) => act("comment_edit", { agent, id, text }),
    cancelled: text ? undefined : () => act("comment_edit", { agent, id }).catch(complain),
  }),
);

export const submitReview = lastingForm("send a review", (/** @type {string} */ agent) => ({
  title: `Send your comments to ${agent}`,
  about: "They go as one message, with every path, line and quote.",
  fields: { text: { label: "Summary", placeholder: "None", rows: 3 } },
  action: "Send",
  submit: async ({ text }, _, act) => {
    await act("review_submit", { agent, text });
    tell(`Sent to ${agent}`);
  },
}));

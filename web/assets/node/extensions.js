// What plugins add to the page, as the node last told it.

import { Atom } from "../ui/atom.js";
import { follow } from "./api.js";
import { news, outage } from "./link.js";

/** Unlike `revision`, which a restarted node may repeat, `edition` is new on each stream.
 * @typedef {Mesh.Extensions & {edition: string}} Extensions */

/** `edition` is empty until the node has answered. It all stays as it was during an outage. */
export const extensions = new Atom(
  /** @type {Extensions} */ ({
    edition: "",
    revision: 0,
    commands: [],
    keys: [],
    views: [],
    theme: null,
    dialogs: [],
  }),
);

/** Its stream opens with each link to the node, or at the next poll if it has ended alone. */
export function followExtensions() {
  /** @type {ReturnType<typeof follow> | undefined} */
  let stream;
  let streams = 0;
  /** @param {Mesh.Line<Mesh.Extensions>} line */
  const hear = ({ item }) => {
    if (item) extensions.value = { ...item, edition: `${streams} ${item.revision}` };
  };
  const drop = () => {
    stream?.close();
    stream = undefined;
  };
  outage.watch((failure) => failure && drop());
  news.watch(({ type }) => {
    if (stream || outage.value || (type !== "stale" && type !== "poll")) return;
    streams += 1;
    stream = follow({ op: "follow_extensions" }, hear, drop);
  });
}

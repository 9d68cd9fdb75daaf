// A channel, and one of its threads beside it.

import { call } from "../../node/api.js";
import { act, news } from "../../node/link.js";
import { useMesh } from "../../node/mesh.js";
import { useAtom } from "../../ui/atom.js";
import { form } from "../../ui/dialog.js";
import { narrow } from "../../ui/hooks.js";
import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { Aside, Page } from "../../ui/page.js";
import { Button, Empty, Warning, who } from "../../ui/parts.js";
import { go, href } from "../../ui/router.js";
import { count, opening, safe } from "../../ui/text.js";

import { Composer } from "./composer.js";
import { Message } from "./message.js";
import { Readers } from "./readers.js";
import { PAGE, Transcript } from "./transcript.js";

const AUDIENCES = [
  ["all", "Every member"],
  ["some", "Only me, and the people I add"],
];

/** @param {{parts: string[]}} props */
export function Channel({ parts: [name = "commons", thread] }) {
  const { channels, people } = useMesh();
  const channel = channels.find((it) => it.name === name);
  // What a thread covers must not count as read.
  const isCovered = useAtom(narrow) && thread;
  const to = `#${name}`;
  if (!channel) {
    return html`
      <${Page} title=${to} fills>
        <${Empty} icon="channel" title="No such channel" text="The sidebar lists those there are" />
      <//>`;
  }

  /** @type {import("../../node/query.js").Concern} */
  const concerns = (it) => it.type === "retracted" || (it.type === "message" && it.to === name);
  const shared = { op: "log", concerns };
  const manners = {
    Post: {
      op: "send",
      fields: { to },
      placeholder: `Post to ${to}`,
    },
    Ask: {
      op: "ask",
      fields: { to },
      placeholder: `Ask in ${to}; @mention who must answer`,
    },
  };
  const { readers, other_topics } = channel;
  const mayChange = !readers || people.some((it) => it.you && it.name === readers[0]);
  const audience = readers ? "Only its readers and their agents" : "Every agent";
  const empty = html`
    <${Empty} icon="channel" title="Nothing in ${to} yet"
      text="${audience} can read this channel, and a post wakes only those that it mentions" />`;
  const topics = other_topics.map((topic) => `“${safe(topic)}”`).join(" or ");
  const advice = mayChange ? "Save its settings to choose." : "Only its maker can choose.";
  const composer = channel.archived
    ? html`<${Warning}>This channel is archived.<//>`
    : html`<${Composer} room=${to} manners=${manners} />`;
  const room = html`
    <div class="room" key=${name}>
      ${readers && html`<${Readers} channel=${name} readers=${readers} mayChange=${mayChange} />`}
      ${topics && html`<${Warning}>Its topic was also set to ${topics}. ${advice}<//>`}
      <${Transcript} ...${shared} fields=${{ channel: name }} empty=${empty} draw=${drawPost}
        seen=${markSeen.bind(null, name)} />
      ${composer}
    </div>`;
  const replying = {
    Reply: { op: "reply", fields: { id: thread }, placeholder: "Reply in this thread" },
  };
  const aside = html`
    <${Aside} key=${thread} title="Thread" back=${href("channels", name)}>
      <${Transcript} ...${shared} fields=${{ channel: name, thread }} seen=${recount}
        draw=${(/** @type {Mesh.Message} */ it) => html`<${Message} key=${it.id}
          message=${it} />`} />
      <${Composer} room="${to}/${thread}" manners=${replying} />
    <//>`;
  return html`
    <${Page} title=${to} about=${safe(channel.topic)} fills
      actions=${html`<${Button} look="brief" icon="edit" label="Settings"
        onClick=${() => configure(channel, mayChange)} />`}>
      ${!isCovered && room}
      ${thread && aside}
    <//>`;
}

/** `log` moves the read mark, and no event says so. */
function recount() {
  news.value = { type: "poll" };
}

/** By itself, a page counts as read only if all before it has been. An earlier page says nothing
 * of what has come since.
 * @param {string} channel @param {Mesh.Message[]} page @param {boolean} isLatest */
function markSeen(channel, page, isLatest) {
  if (!isLatest || page.length < PAGE) recount();
  else call("channel_set", { channel, read: true }).then(recount, () => {});
}

/** @param {Mesh.Message} post @param {Mesh.Message[]} all */
function drawPost(post, all) {
  const thread = href("channels", post.to, post.re ?? post.id);
  const root = all.find(({ id }) => id === post.re);
  const replies = all.filter(({ re }) => re === post.id).length;
  const about = root ? `${who(root.from)}: ${opening(root.body)}` : "In an earlier thread";
  const context = html`
    <a href=${thread}>
      <${Icon} name="reply" />
      <span class="label">${about}</span>
    </a>`;
  return html`
    <${Message} key=${post.id} message=${post} context=${post.re && context}>
      ${
        replies > 0 &&
        html`<a class="replies" href=${thread}>${count(replies, "reply", "replies")}</a>`
      }
    <//>`;
}

/** @param {Mesh.Channel} channel @param {boolean} mayChange */
function configure({ name, topic, other_topics, archived, joined }, mayChange) {
  /** @type {(label: string, value: boolean, yes: string,
   *   no: string) => import("../../ui/field.js").Field} */
  const either = (label, value, yes, no) => ({
    label,
    value: String(value),
    options: [
      ["true", yes],
      ["false", no],
    ],
    half: true,
  });
  /** @type {Record<string, import("../../ui/field.js").Field>} */
  const fields = {};
  if (mayChange) fields.topic = { label: "Topic", value: topic, suggestions: other_topics };
  if (name !== "commons") {
    fields.joined = either("You are", joined, "A member", "Not a member");
    if (mayChange) fields.archived = either("It is", archived, "Archived", "Open");
  }
  form({
    title: `Settings of #${name}`,
    fields,
    action: "Save",
    submit: (values, changed) =>
      act("channel_set", {
        channel: name,
        // Keeping the topic that is shown is a choice too.
        topic: other_topics.length ? values.topic : changed.topic,
        joined: changed.joined && changed.joined === "true",
        archived: changed.archived && changed.archived === "true",
      }),
  });
}

export function makeChannel() {
  form({
    title: "Make a channel",
    fields: {
      channel: { label: "Name", placeholder: "release", required: true },
      topic: { label: "Topic", placeholder: "None" },
      readers: { label: "Who can read it?", options: AUDIENCES },
    },
    action: "Make it",
    submit: async ({ channel, topic, readers }) => {
      const fields = { channel, topic: topic.trim() || null, private: readers === "some" };
      go("channels", (await act("channel_create", fields)).name);
    },
  });
}

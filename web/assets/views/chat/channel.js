// A channel, and one of its threads beside it.

import { useRef } from "preact/hooks";
import { call } from "../../node/api.js";
import { news } from "../../node/link.js";
import { useMesh } from "../../node/mesh.js";
import { useAtom } from "../../ui/atom.js";
import { lastingForm } from "../../ui/dialog.js";
import { narrow } from "../../ui/hooks.js";
import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { offered, Refusals } from "../../ui/offers.js";
import { Aside, Page } from "../../ui/page.js";
import { Button, Empty, Warning, who } from "../../ui/parts.js";
import { go, href, options } from "../../ui/router.js";
import { count, opening, safe } from "../../ui/text.js";

import { Composer } from "./composer.js";
import { Message } from "./message.js";
import { Readers } from "./readers.js";
import { PAGE, Transcript } from "./transcript.js";

const AUDIENCES = [
  ["all", "Every member"],
  ["some", "Only me, and the people I add"],
];

/** The post that the address last named, so that opening a thread keeps the reader's place.
 * @param {string} channel */
function useSought(channel) {
  const at = useAtom(options).get("at");
  const last = useRef({ channel, at });
  if (at || last.current.channel !== channel) last.current = { channel, at };
  return last.current.at;
}

/** @param {{parts: string[]}} props */
export function Channel({ parts: [name = "commons", thread] }) {
  const { channels } = useMesh();
  const at = useSought(name);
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
  const { readers, other_topics, first_unread } = channel;
  const start = at ? { id: at, label: "Here" } : first_unread && { id: first_unread, label: "New" };
  const audience = readers ? "Only its readers and their agents" : "Every agent";
  const empty = html`
    <${Empty} icon="channel" title="Nothing in ${to} yet"
      text="${audience} can read this channel, and a post wakes only those that it mentions" />`;
  const topics = other_topics.map((topic) => `“${safe(topic)}”`).join(" or ");
  const advice = offered(channel, "edit") && "Save its settings to choose.";
  const closed = channel.archived
    ? html`<${Warning}>This channel is archived.<//>`
    : html`<${Refusals} item=${channel} buttons=${{ post: { label: "Post" } }} />`;
  /** @param {object} props */
  const composer = (props) =>
    offered(channel, "post") ? html`<${Composer} ...${props} />` : closed;
  const room = html`
    <div class="room" key=${name}>
      ${readers && html`<${Readers} channel=${channel} readers=${readers} />`}
      ${topics && html`<${Warning}>Its topic was also set to ${topics}. ${advice}<//>`}
      <${Transcript} ...${shared} fields=${{ channel: name }} empty=${empty} draw=${drawPost}
        key=${at} start=${start || undefined} seen=${markSeen.bind(null, name)} />
      ${composer({ room: to, manners })}
    </div>`;
  const replying = {
    Reply: { op: "reply", fields: { id: thread }, placeholder: "Reply in this thread" },
  };
  const aside = html`
    <${Aside} key=${thread} title="Thread" back=${href("channels", name)}>
      <${Transcript} ...${shared} fields=${{ channel: name, thread }} seen=${recount}
        draw=${(/** @type {Mesh.Message} */ it) => html`<${Message} key=${it.id}
          message=${it} />`} />
      ${composer({ room: `${to}/${thread}`, to: `a thread of ${to}`, manners: replying })}
    <//>`;
  return html`
    <${Page} title=${to} about=${safe(channel.topic)} fills
      actions=${html`<${Button} look="brief" icon="edit" label="Settings"
        onClick=${() => configure(channel)} />`}>
      ${!isCovered && room}
      ${thread && aside}
    <//>`;
}

/** `log` moves the read mark, and no event says so. */
function recount() {
  news.value = { type: "poll" };
}

/** By itself, a page counts as read only if all before it has been. A page that is not the latest
 * says nothing of what has come since.
 * @param {string} channel @param {Mesh.Message[]} page @param {boolean} isLatest */
function markSeen(channel, page, isLatest) {
  if (page.length === 0 || (isLatest && page.length < PAGE)) return recount();
  const marking = isLatest
    ? call("channel_set", { channel, read: true })
    : call("log", { channel, from: page[0].id, last: page.length });
  marking.then(recount, () => {});
}

/** @param {Mesh.Message} post @param {Mesh.Message[]} all */
function drawPost(post, all) {
  const thread = href("channels", post.to, post.re ?? post.id);
  const root = all.find(({ id }) => id === post.re);
  const replies = all.filter(({ re }) => re === post.id).length;
  const earlier = post.quote ? opening(post.quote) : "In an earlier thread";
  const about = root ? `${who(root.from)}: ${opening(root.body)}` : earlier;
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

const SETTINGS = {
  edit: { label: "Topic" },
  join: { label: "Join" },
  leave: { label: "Leave" },
  archive: { label: "Archive" },
  unarchive: { label: "Open again" },
  readers: { label: "Readers" },
};

/** @param {string} label @param {boolean} value @param {string} yes @param {string} no */
function either(label, value, yes, no) {
  const options = [
    ["true", yes],
    ["false", no],
  ];
  return { label, value: String(value), options, half: true };
}

const configure = lastingForm("configure a channel", (/** @type {Mesh.Channel} */ channel) => {
  const { name, topic, other_topics, archived, joined } = channel;
  const offers = {
    topic: offered(channel, "edit"),
    joined: offered(channel, joined ? "leave" : "join"),
    archived: offered(channel, archived ? "unarchive" : "archive"),
  };
  return {
    title: `Settings of #${name}`,
    about: html`<${Refusals} item=${channel} buttons=${SETTINGS} />`,
    fields: {
      ...(offers.topic && { topic: { label: "Topic", value: topic, suggestions: other_topics } }),
      ...(offers.joined && { joined: either("You are", joined, "A member", "Not a member") }),
      ...(offers.archived && { archived: either("It is", archived, "Archived", "Open") }),
    },
    action: "Save",
    submit: (values, changed, act) => {
      const set = {
        // Keeping the topic that is shown is a choice too.
        topic: other_topics.length ? values.topic : changed.topic,
        joined: changed.joined && changed.joined === "true",
        archived: changed.archived && changed.archived === "true",
      };
      const offer =
        set.topic === undefined ? offers[changed.archived ? "archived" : "joined"] : offers.topic;
      return act("channel_set", { channel: name, ...set }, offer);
    },
    latest: async () => [(await call("channel_list")).find((it) => it.name === name) ?? channel],
  };
});

export const makeChannel = lastingForm("make a channel", () => ({
  title: "Make a channel",
  fields: {
    channel: { label: "Name", placeholder: "release", required: true },
    topic: { label: "Topic", placeholder: "None" },
    readers: { label: "Who can read it?", options: AUDIENCES },
  },
  action: "Make it",
  submit: async ({ channel, topic, readers }, _, act) => {
    const fields = { channel, topic: topic.trim() || null, private: readers === "some" };
    go("channels", (await act("channel_create", fields)).name);
  },
}));

// Writing a message.

import { useLayoutEffect, useRef } from "preact/hooks";
import { useMesh } from "../../node/mesh.js";
import { dispatch, outbox } from "../../node/outbox.js";
import { shortName } from "../../node/projects.js";
import { useAtom } from "../../ui/atom.js";
import { hasTouchKeyboard, narrow } from "../../ui/hooks.js";
import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icon.js";
import { Button, Segments } from "../../ui/parts.js";
import { safe, size } from "../../ui/text.js";
import { complain } from "../../ui/toast.js";
import { BLANK, draftFor, isBlank } from "./drafts.js";
import { wrote } from "./transcript.js";

/** @typedef {{op: "send" | "ask" | "reply", fields: object, placeholder: string}} Manner */

const MENTION_AT_END = /(?<![\w@])@((?:[\w.@-]|\/(?!@))*)$/;
const MOST_COMPLETIONS = 6;

/** `to` says where its messages go, for the person to read.
 * @param {{room: string, to?: string, manners: Record<string, Manner>}} props */
export function Composer({ room, to = room, manners }) {
  const names = Object.keys(manners);
  const draft = draftFor(room);
  const { text, files, manner = names[0] } = useAtom(draft);
  const box = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  const picker = useRef(/** @type {HTMLInputElement | null} */ (null));
  const isSending = useAtom(outbox).some(({ isWaiting }) => !isWaiting);

  // On a phone, the focus would raise a keyboard over what there is to read.
  useLayoutEffect(() => void (narrow.value || box.current?.focus()), []);
  useLayoutEffect(() => {
    if (!box.current) return;
    box.current.style.height = "auto";
    box.current.style.height = `${box.current.scrollHeight}px`;
  }, [text]);

  /** @param {Partial<import("./drafts.js").Draft>} change */
  const edit = (change) => {
    draft.value = { ...draft.value, ...change };
  };
  /** @param {FileList | null | undefined} more */
  const attach = (more) => edit({ files: [...files, ...(more ?? [])] });

  const send = () => {
    const sent = draft.value;
    const { op, fields } = manners[sent.manner ?? names[0]];
    if (isBlank(sent)) return;
    // The node takes no message without words.
    const words = sent.text.trim() ? sent.text : sent.files.map(({ name }) => name).join(", ");
    edit(BLANK);
    wrote.value = {};
    dispatch({ op, to, fields, text: words, files: sent.files }).catch((error) => {
      const since = draft.value;
      edit({
        text: [sent.text, since.text].filter(Boolean).join("\n"),
        files: [...sent.files, ...since.files],
      });
      complain(error);
    });
  };

  const { agents } = useMesh();
  const caret = box.current?.selectionStart;
  const begun = MENTION_AT_END.exec(text.slice(0, caret))?.[1]?.toLowerCase();
  const isBegun = (/** @type {string} */ name) => begun !== undefined && name.startsWith(begun);
  const completions = agents
    .filter(({ name }) => (isBegun(name) || isBegun(shortName(name))) && name !== begun)
    .slice(0, MOST_COMPLETIONS);
  /** @param {Mesh.Agent} agent */
  const complete = ({ name }) => {
    const it = box.current;
    if (!it) return;
    it.setRangeText(`${name} `, it.selectionStart - (begun?.length ?? 0), it.selectionStart, "end");
    it.focus();
    edit({ text: it.value });
  };

  /** @param {KeyboardEvent} event */
  const onKeyDown = (event) => {
    if (event.isComposing || event.shiftKey) return;
    const isOffered = completions.length > 0 && box.current?.selectionStart === caret;
    const isWhole = agents.some(({ name }) => name === begun);
    const accepts = event.key === "Tab" || (event.key === "Enter" && !isWhole);
    const sends = event.ctrlKey || event.metaKey || !hasTouchKeyboard();
    if (isOffered && accepts) complete(completions[0]);
    else if (event.key === "Enter" && sends) send();
    else return;
    event.preventDefault();
  };
  /** @param {DragEvent | ClipboardEvent} event */
  const takeFiles = (event) => {
    const data = "dataTransfer" in event ? event.dataTransfer : event.clipboardData;
    if (!data?.files.length) return;
    event.preventDefault();
    attach(data.files);
  };
  /** @param {{currentTarget: HTMLInputElement}} event */
  const onPick = ({ currentTarget }) => {
    attach(currentTarget.files);
    currentTarget.value = "";
  };
  /** @param {string} name */
  const onManner = (name) => {
    edit({ manner: name });
    box.current?.focus();
  };

  const chips = files.map(
    (file) => html`
      <button type="button" class="chip" title="Remove"
        onClick=${() => edit({ files: files.filter((it) => it !== file) })}>
        <span class="label">${safe(file.name)}</span><small>${size(file.size)}</small><${Icon}
          name="close" />
      </button>`,
  );
  const offers = completions.map(
    (agent, at) => html`
      <button type="button" class="chip" tabindex="-1" onClick=${() => complete(agent)}>
        @${agent.name}${at === 0 && html`<kbd>Tab</kbd>`}
      </button>`,
  );
  return html`
    <div class="composer" onDrop=${takeFiles} onPaste=${takeFiles}
      onDragOver=${(/** @type {DragEvent} */ event) => event.preventDefault()}>
      ${offers.length > 0 && html`<div class="chips offers">${offers}</div>`}
      <textarea ref=${box} rows="1" value=${text} aria-label="Your message"
        placeholder=${manners[manner].placeholder} onKeyDown=${onKeyDown}
        onInput=${() => edit({ text: box.current?.value })} />
      ${chips.length > 0 && html`<div class="chips">${chips}</div>`}
      <footer>
        ${
          names.length > 1 &&
          html`<${Segments} label="Kind" options=${names} value=${manner} onChange=${onManner} />`
        }
        <${Button} look="quiet" icon="clip" label="Attach files"
          onClick=${() => picker.current?.click()} />
        <input ref=${picker} type="file" multiple hidden onChange=${onPick} />
        <span class="spring" />
        ${isSending && html`<span class="spinner" role="img" aria-label="Sending" />`}
        <${Button} look="quiet primary" icon="send" label="Send it" disabled=${isBlank(draft.value)}
          onClick=${send} />
      </footer>
    </div>`;
}

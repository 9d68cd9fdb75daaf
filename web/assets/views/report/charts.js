// Tokens and time, drawn across a report's period. Each chart has its figures as text too.

import { useState } from "preact/hooks";
import { html } from "../../ui/html.js";
import { count, duration, safe } from "../../ui/text.js";

/** @typedef {Pick<Mesh.ReportInfo, "since" | "until" | "step">} Period */

const TICKS = [0, 0.25, 0.5, 0.75, 1];
const DAY_MS = 86_400_000;
const CLOCK = new Intl.DateTimeFormat([], { hour: "numeric", minute: "2-digit" });
const DATE = new Intl.DateTimeFormat([], { month: "short", day: "numeric" });
const SHARE = new Intl.NumberFormat([], { style: "percent" });
const COST = new Intl.NumberFormat([], { minimumFractionDigits: 2, maximumFractionDigits: 4 });

/** @param {number} at */
const moment = (at) => `${DATE.format(at)}, ${CLOCK.format(at)}`;
/** @param {number} share */
const percent = (share) => `${100 * share}%`;

/** Where a stretch of time lies across the period.
 * @param {Period} period @param {number} from @param {number} to */
function place({ since, until }, from, to) {
  const share = (/** @type {number} */ ms) => percent(ms / (until - since));
  return { right: share(until - Math.min(to, until)), width: share(Math.min(to, until) - from) };
}

/** Those that used any. @param {number[]} series @param {Period} period */
function steps(series, { since, step }) {
  const all = series.map((tokens, index) => ({ tokens, at: since + index * step }));
  return all.filter(({ tokens }) => tokens > 0);
}

/** @param {{used: Mesh.Used}} props */
export function Figures({ used: { input, cached, output, cost } }) {
  /** @param {string} label @param {string | undefined} text */
  const figure = (label, text) => html`
    <div><dt>${label}</dt><dd class=${text ? undefined : "faint"}>${text ?? "unknown"}</dd></div>`;
  return html`
    <dl class="figures">
      ${figure("Input", input?.toLocaleString())}
      ${figure("Cached", cached?.toLocaleString())}
      ${figure("Output", output?.toLocaleString())}
      ${typeof cost === "number" && figure("Cost", COST.format(cost))}
    </dl>`;
}

/** @param {{series: number[], period: Period}} props */
export function TokenChart({ series, period }) {
  const most = Math.max(...series);
  const scale = `Input and output: up to ${count(most, "token")} in ${duration(period.step)}`;
  const bars = steps(series, period).map(
    ({ tokens, at }) => html`
      <i key=${at} title="${moment(at)}: ${count(tokens, "token")}"
        style=${{ ...place(period, at, at + period.step), height: percent(tokens / most) }} />`,
  );
  return html`<figure><figcaption>${scale}</figcaption><div class="bars">${bars}</div></figure>`;
}

/** @param {{series: number[], period: Period}} props */
export function TokenTable({ series, period }) {
  const [isOpen, setOpen] = useState(false);
  const rows = steps(series, period).map(
    ({ tokens, at }) => html`<div><dt>${moment(at)}</dt><dd>${tokens.toLocaleString()}</dd></div>`,
  );
  /** @param {{currentTarget: HTMLDetailsElement}} event */
  const onToggle = (event) => setOpen(event.currentTarget.open);
  return html`
    <details class="series" onToggle=${onToggle}>
      <summary>Tokens in each ${duration(period.step)}</summary>
      ${isOpen && html`<dl>${rows}</dl>`}
    </details>`;
}

/** @param {{agent: Mesh.AgentReport, period: Period}} props */
export function Timeline({ agent: { timeline, time }, period }) {
  const stretches = timeline.map(({ since, until, doing, on }) => {
    const label = time.find((it) => it.doing === doing && it.on === on)?.label ?? doing;
    return html`
      <i data-doing=${doing} style=${place(period, since, until)}
        title="${moment(since)}: ${safe(label)} for ${duration(until - since)}" />`;
  });
  return html`<div class="timeline" role="img" aria-label="What it did when">${stretches}</div>`;
}

/** @param {{period: Period}} props */
export function Axis({ period: { since, until } }) {
  const format = until - since > 2 * DAY_MS ? DATE : CLOCK;
  const ticks = TICKS.map((share) => {
    const text = format.format(since + share * (until - since));
    return html`<span style=${{ left: percent(share), translate: percent(-share) }}>${text}</span>`;
  });
  return html`<div class="axis" aria-hidden="true">${ticks}</div>`;
}

/** It is the timeline's legend too. @param {{time: Mesh.TimeSpent[]}} props */
export function Split({ time }) {
  const total = time.reduce((sum, { millis }) => sum + millis, 0) || 1;
  const rows = time.map(
    ({ doing, label, millis }) => html`
      <tr>
        <th scope="row"><i data-doing=${doing} />${safe(label)}</th>
        <td>${duration(millis)}</td>
        <td>${millis < total / 100 ? `<${SHARE.format(0.01)}` : SHARE.format(millis / total)}</td>
        <td><i data-doing=${doing} style=${{ width: percent(millis / total) }} /></td>
      </tr>`,
  );
  return html`<table class="shares"><caption>Where its time went</caption><tbody>${rows}</tbody></table>`;
}

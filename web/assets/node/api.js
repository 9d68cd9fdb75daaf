// Requests to the node, by way of `tabmesh web`.

import { endpoint, isProxied } from "./session.js";

export class Failure extends Error {
  /** Makes the refused request again, with more fields.
   * @type {((more: object) => Promise<unknown>) | undefined} */
  retry;

  /** @param {Mesh.Failure} failure */
  constructor({ code, message, hint, remedies = [] }) {
    super(message);
    this.code = code;
    this.hint = hint;
    this.remedies = remedies;
  }
}

const NO_SERVER = {
  code: "no_server",
  message: "cannot reach `tabmesh web`",
  hint: `check that it runs, and ${isProxied ? "the network and the proxy" : "any tunnel to it"}`,
};
const LOCKED = {
  code: "locked",
  message: "this browser has not been admitted",
  hint: "open the address that `tabmesh web` printed last",
};

/** Whether the request never got an answer, and so may or may not have taken effect.
 * @param {unknown} error */
export function isOutage(error) {
  return (
    error instanceof Failure && ["node_down", NO_SERVER.code, LOCKED.code].includes(error.code)
  );
}

/** @param {string} url @param {BodyInit} body @param {AbortSignal} [signal] */
export async function post(url, body, signal) {
  const line = await fetch(url, { method: "POST", body, signal })
    .then((response) => (response.status === 403 ? { error: LOCKED } : response.json()))
    .catch(() => ({ error: NO_SERVER }));
  if (line.error) throw new Failure(line.error);
  return line.ok;
}

/**
 * For a request that reads. One that changes something goes through `act`.
 * @template {string} Op
 * @param {Op} op
 * @param {object} [fields]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Mesh.Reply<Op>>}
 */
export function call(op, fields, signal) {
  return post(endpoint("call"), JSON.stringify({ op, actions: true, ...fields }), signal);
}

/**
 * Makes a request that keeps its connection.
 * @template Item
 * @param {object} request
 * @param {(line: Mesh.Line<Item>) => void} hear
 * @param {(failure: Failure) => void} ended Called once, unless this side closes first.
 */
export function follow(request, hear, ended) {
  const socket = new WebSocket(
    `${isProxied ? "wss" : "ws"}://${location.host}${endpoint("stream")}`,
  );
  const close = () => {
    socket.onmessage = socket.onclose = null;
    if (socket.readyState === WebSocket.CONNECTING) socket.onopen = () => socket.close();
    else socket.close();
  };
  /** @param {object} message */
  const send = (message) => {
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
  };
  socket.onopen = () => send(request);
  socket.onclose = () => ended(new Failure(NO_SERVER));
  socket.onmessage = ({ data }) => {
    const line = JSON.parse(data);
    if (!line.error) return hear(line);
    close();
    ended(new Failure(line.error));
  };
  return { send, close };
}

const CALLED_OFF = {
  code: "called_off",
  message: "you called it off",
  hint: "its last step cannot be interrupted, so look whether it took effect",
};

/**
 * Makes a request whose one answer may take minutes.
 * @template {string} Op
 * @param {Op} op
 * @param {object} fields
 * @param {AbortSignal} [signal]
 * @returns {Promise<Mesh.Reply<Op>>}
 */
export function callSlowly(op, fields, signal) {
  return new Promise((resolve, reject) => {
    const hear = (/** @type {Mesh.Line<Mesh.Reply<Op>>} */ { ok }) => {
      if (ok === undefined) return;
      stream.close();
      resolve(ok);
    };
    const stream = follow({ op, ...fields }, hear, reject);
    signal?.addEventListener("abort", () => {
      stream.close();
      reject(new Failure(CALLED_OFF));
    });
  });
}

const LARGEST_ATTACHMENT = 2 ** 30;

/** @param {File} file @returns {Promise<Mesh.Attachment[]>} */
export async function upload(file) {
  if (file.size > LARGEST_ATTACHMENT) {
    const message = `cannot attach ${file.name}: an attachment holds at most 1 GiB`;
    throw new Failure({ code: "too_large", message, hint: "split or compress it" });
  }
  return post(endpoint("attachments", { name: file.name }), file);
}

/** Fetches first, so that a failure is told in the node's words and not as a broken download.
 * @param {string} id @param {Mesh.Attachment} attachment */
export async function download(id, { hash, name }) {
  await call("fetch", { id });
  const href = endpoint(`attachments/${id}/${encodeURIComponent(hash)}`, { name });
  Object.assign(document.createElement("a"), { href, download: "" }).click();
}

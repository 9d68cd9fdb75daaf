// A stand-in push service for chaos-tests/tests/browser, which is also the device that reads what
// it is sent: `node push-service.js CERTIFICATE KEY PORT`. It shares no code with the server.
//
// `POST /subscribe` with an application server's key makes a subscription, and `POST /answer` with
// a status sets what pushes get from then on. `POST /pushes` lists them, each with its notice or
// with what was wrong. These three are plain HTTP, on the next port.

import { createDecipheriv, createECDH, hkdfSync, randomBytes, verify } from "node:crypto";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { buffer, text } from "node:stream/consumers";

const [certificate, key, port] = process.argv.slice(2);
const origin = `https://127.0.0.1:${port}`;

/** @typedef {{server: string, device: import("node:crypto").ECDH, auth: Buffer}} Subscription */
/** @type {Map<string | undefined, Subscription>} */
const subscriptions = new Map();
/** @type {object[]} */
const pushes = [];
let answer = 201;

/** @param {unknown} condition @param {string} what @returns {asserts condition} */
function need(condition, what) {
  if (!condition) throw new Error(`expected ${what}`);
}

/** @param {string} part */
const decode = (part) => Buffer.from(part, "base64url");

/** RFC 8292. Returns the contact. @param {string} header @param {Subscription} subscription */
function checkSignature(header, { server }) {
  const [, head, claims, signature, k] =
    header.match(/^vapid t=([\w-]+)\.([\w-]+)\.([\w-]+), ?k=([\w-]+)$/) ?? [];
  need(k === server, "the key that the subscription is for");
  const [x, y] = [1, 33].map((at) => decode(k).toString("base64url", at, at + 32));
  const key = { kty: "EC", crv: "P-256", x, y };
  const how = /** @type {const} */ ({ key, format: "jwk", dsaEncoding: "ieee-p1363" });
  need(verify("sha256", Buffer.from(`${head}.${claims}`), how, decode(signature)), "a signature");
  need(JSON.parse(decode(head).toString()).alg === "ES256", "ES256");
  const { aud, exp, sub } = JSON.parse(decode(claims).toString());
  const left = exp - Date.now() / 1_000;
  need(aud === origin && left > 0 && left <= 86_400, "this audience, and an expiry within a day");
  return sub;
}

/** RFC 8291. @param {Buffer} body @param {Subscription} subscription */
function decrypt(body, { device, auth }) {
  const [salt, sender, record] = [body.subarray(0, 16), body.subarray(21, 86), body.subarray(86)];
  need(body.length <= 4_096, "at most 4 KiB");
  need(body[20] === 65 && record.length <= body.readUInt32BE(16), "a key and one record");
  const info = Buffer.concat([Buffer.from("WebPush: info\0"), device.getPublicKey(), sender]);
  const material = Buffer.from(hkdfSync("sha256", device.computeSecret(sender), auth, info, 32));
  /** @param {string} what @param {number} length */
  const derive = (what, length) =>
    Buffer.from(hkdfSync("sha256", material, salt, `Content-Encoding: ${what}\0`, length));
  const cipher = createDecipheriv("aes-128-gcm", derive("aes128gcm", 16), derive("nonce", 12));
  cipher.setAuthTag(record.subarray(-16));
  const padded = Buffer.concat([cipher.update(record.subarray(0, -16)), cipher.final()]);
  const end = padded.findLastIndex(Boolean);
  need(padded[end] === 2, "the mark of a last record");
  return JSON.parse(padded.toString("utf8", 0, end));
}

const tls = { cert: readFileSync(certificate), key: readFileSync(key) };
const service = https.createServer(tls, async (request, response) => {
  const [{ headers, url }, body] = [request, await buffer(request)];
  const push = { endpoint: origin + url, length: body.length, status: answer };
  try {
    const subscription = subscriptions.get(url);
    need(request.method === "POST" && subscription, "a post to a subscription");
    need(
      headers["content-encoding"] === "aes128gcm" && Number(headers.ttl) > 0,
      "a coding and TTL",
    );
    const contact = checkSignature(headers.authorization ?? "", subscription);
    pushes.push({ ...push, contact, notice: decrypt(body, subscription) });
    response.writeHead(answer, { location: `${origin}/elsewhere` }).end();
  } catch (error) {
    pushes.push({ ...push, fault: String(error) });
    response.writeHead(400).end();
  }
});

/** @type {Record<string, (body: string) => unknown>} */
const CONTROLS = {
  "/subscribe"(server) {
    const [path, device, auth] = [
      `/${subscriptions.size}`,
      createECDH("prime256v1"),
      randomBytes(16),
    ];
    const keys = { p256dh: device.generateKeys("base64url"), auth: auth.toString("base64url") };
    subscriptions.set(path, { server, device, auth });
    return { endpoint: origin + path, expirationTime: null, keys };
  },
  "/answer"(status) {
    answer = Number(status);
    return answer;
  },
  "/pushes": () => pushes,
};
const controls = http.createServer(async (request, response) => {
  response.end(JSON.stringify(CONTROLS[request.url ?? ""](await text(request))));
});

service.listen(Number(port), "127.0.0.1", () => controls.listen(Number(port) + 1, "127.0.0.1"));

// One request to the server: its key, its errors and its retries.

import { askForKey, storedKey } from "./key.js";
import { endDownloads, showDownload } from "./ui/downloads.js";

const MAX_RETRIES = 3;
const UNREACHABLE = "The server cannot be reached. Check that it is running, then try again.";

/** A refusal, with the server's own sentence. The status is 0 if there was no reply. */
export class Problem extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }

  /** Whether the next of many files may fare better. */
  get blamesFile() {
    return [400, 413, 415, 422].includes(this.status);
  }
}

/** For `catch`: turns a refusal with one of these statuses into null. */
export function nullOn(...statuses) {
  return (error) => {
    if (statuses.includes(error.status)) return null;
    throw error;
  };
}

/** A tag for paths, which keeps each value within one segment. */
export function path(parts, ...values) {
  // A browser resolves these two even when they are escaped, which would address something else.
  const dots = values.find((value) => value === "." || value === "..");
  if (dots) throw new Error(`A browser cannot address “${dots}”. Use the HTTP API for it.`);
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** Relative to the page, so that a proxy may serve both under a prefix. Empty options are left out. */
export function address(route, query = {}) {
  const url = new URL(`v1/${route}`, document.baseURI);
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values].flat()) {
      if ((value ?? "") !== "") url.searchParams.append(name, value);
    }
  }
  return url;
}

/** Resolves to the reply's body as a blob, and a way to read its headers. */
export async function send(method, route, options = {}) {
  const request = Symbol();
  try {
    for (let retries = 0; ;) {
      const key = storedKey();
      const reply = await exchange(method, address(route, options.query), key, options);
      const header = (name) => reply.getResponseHeader(name);
      if (reply.status < 400) return { body: reply.response, header };
      const { detail, download } = await problemOf(reply);
      const problem = new Problem(reply.status, detail);
      if (reply.status === 401) {
        const reason = key ? "The server did not accept that key." : "This server needs a key.";
        if (key === storedKey() && !(await askForKey(reason))) throw problem;
      } else if (reply.status === 503 && header("Retry-After") && (download || retries++ < MAX_RETRIES)) {
        if (download) showDownload(request, download); // the server itself gives up one that stands still
        await sleep(1000 * header("Retry-After"));
      } else throw problem;
    }
  } finally {
    endDownloads(request);
  }
}

export async function json(method, route, options) {
  const { body } = await send(method, route, options);
  return body?.size ? JSON.parse(await body.text()) : null;
}

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// XMLHttpRequest, because fetch cannot tell how much of a large zip has been sent.
function exchange(method, url, key, { body, data, signal, onProgress }) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open(method, url);
    request.responseType = "blob";
    request.setRequestHeader("Prefer", "wait=1"); // for weights, so that their progress shows soon
    if (key) request.setRequestHeader("Authorization", `Bearer ${asUtf8(key)}`);
    if (data) request.setRequestHeader("Content-Type", "application/json");
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onload = () => resolve(request);
    request.onerror = () => reject(new Problem(0, UNREACHABLE));
    request.onabort = () => reject(new DOMException("The request was withdrawn.", "AbortError"));
    const abort = () => request.abort();
    signal?.addEventListener("abort", abort);
    request.onloadend = () => signal?.removeEventListener("abort", abort);
    request.send(data ? JSON.stringify(data) : body);
  });
}

const asUtf8 = (text) => String.fromCharCode(...new TextEncoder().encode(text));

async function problemOf(reply) {
  const fromFoveate = reply.getResponseHeader("Content-Type")?.includes("problem+json");
  if (fromFoveate) return JSON.parse(await reply.response.text());
  return { detail: `A proxy in front of the server answered ${reply.status} ${reply.statusText}.` };
}

/** Hands out a signal for each new request, and aborts the one before: a late reply is never shown. */
export function latestOnly() {
  let controller = new AbortController();
  return () => {
    controller.abort();
    controller = new AbortController();
    return controller.signal;
  };
}

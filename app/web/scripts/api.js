// The routes that the page calls. /docs describes their replies.

import { json, path, send } from "./http.js";

/** The server's decoding of a file, so that every format shows, and shows as the model sees it. */
export async function preview(file, signal) {
  const { body, header } = await send("POST", "preview", { body: file, signal });
  return { url: await dataUrl(body), width: +header("Image-Width"), height: +header("Image-Height") };
}

/** A stored example or image, in the shape that `preview` gives. */
export function stored(info, link = info.image_url) {
  // Behind a proxy, the server may not know the scheme and host under which the page was loaded.
  const { pathname, search } = new URL(link);
  return { url: pathname + search, ...info.image };
}

export async function detect(file, query, signal) {
  const { body, header } = await send("POST", "detect", { body: file, query, signal });
  const milliseconds = Number(header("Server-Timing")?.match(/dur=([\d.]+)/)?.[1]);
  return { ...JSON.parse(await body.text()), milliseconds };
}

/** The marked objects, and all in the image that are like them. */
export async function find(file, marks) {
  const body = new FormData();
  body.append("image", file);
  body.append("boxes", JSON.stringify(marks));
  return (await json("POST", "find", { body })).detections;
}

export async function attention(file, model, signal) {
  const { body } = await send("POST", "attention", { body: file, query: { model, format: "png" }, signal });
  return dataUrl(body);
}

export const models = {
  async list() {
    for (const found = []; ;) {
      const page = await json("GET", "models", { query: { offset: found.length } });
      if (found.push(...page.models) >= page.total) return found;
    }
  },
  choices: () => json("GET", "models", { query: { limit: 1 } }), // the defaults and the presets
  get: (name) => json("GET", path`models/${name}`),
  serve: (name, version) => json("PATCH", path`models/${name}`, { data: { version } }),
  relabel: (name, data) => json("PATCH", path`models/${name}/labels`, { data }),
  lookAlikes: async (name) => (await json("GET", path`models/${name}/look-alikes`)).look_alikes,
  train: (name, query) => json("POST", path`models/${name}/train`, { query }),
  file: async (name, version) => (await send("GET", path`models/${name}/file`, { query: { version } })).body,
  remove: (name) => json("DELETE", path`models/${name}`),
  removeVersion: (name, version) => json("DELETE", path`models/${name}/versions/${version}`),
};

export const examples = {
  list: (model, query, signal) => json("GET", path`models/${model}/examples`, { query, signal }),
  get: (model, id) => json("GET", path`models/${model}/examples/${id}`),
  add(model, file, { boxes, label, partial }) {
    const body = new FormData();
    body.append("image", file);
    if (boxes) body.append("boxes", JSON.stringify(boxes));
    else body.append("label", label);
    if (partial) body.append("partial", partial);
    return json("POST", path`models/${model}/examples`, { body });
  },
  file: async (example) => (await fetch(stored(example, example.original_url).url)).blob(),
  correct: (model, id, data) => json("PUT", path`models/${model}/examples/${id}`, { data }),
  remove: (model, id) => json("DELETE", path`models/${model}/examples/${id}`),
  importZip: (model, upload) => json("POST", path`models/${model}/examples/import`, upload),
  exportZip: async (model, format) =>
    (await send("GET", path`models/${model}/examples/export`, { query: { format } })).body,
};

export const collections = {
  list: async () => (await json("GET", "collections")).collections,
  get: (name) => json("GET", path`collections/${name}`),
  create: (name, data) => json("PUT", path`collections/${name}`, { data }),
  remove: (name) => json("DELETE", path`collections/${name}`),
  importZip: (name, upload) => json("POST", path`collections/${name}/import`, upload),
  search: async (name, body, query, signal) =>
    (await json("POST", path`collections/${name}/search`, { body, query, signal })).results,
};

export const images = {
  list: (collection, query, signal) => json("GET", path`collections/${collection}/images`, { query, signal }),
  get: (collection, id) => json("GET", path`collections/${collection}/images/${id}`),
  put: (collection, id, body) => json("PUT", path`collections/${collection}/images/${id}`, { body }),
  remove: (collection, id) => json("DELETE", path`collections/${collection}/images/${id}`),
};

export const jobs = {
  list: async (query) => (await json("GET", "jobs", { query })).jobs,
  get: (id, signal) => json("GET", path`jobs/${id}`, { signal }),
  cancel: (id) => json("POST", path`jobs/${id}/cancel`),
};

// Unlike an object URL, a data URL is freed with the last element that shows it.
function dataUrl(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

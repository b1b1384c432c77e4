// A chat's requests to the server. In a frame they carry the visitor's key or token, because cookies may be blocked.

const { base, isFramed } = document.getElementById("chat")?.dataset ?? {};
/** In milliseconds. */
const BETWEEN_TRIES = 2000;

/** @type {Record<string, string>} */
const headers = { "accept-language": document.documentElement.lang };
// Outside a frame, a stranger's link could make this their chat.
if (isFramed !== undefined)
  headers.authorization = window === parent ? "Visitor none" : decodeURIComponent(location.hash.slice(1));

/**
 * @param {string} path
 * @param {object} body
 * @returns {Promise<Response>}
 */
export function post(path, body) {
  const options = { method: "POST", headers: { ...headers, "content-type": "application/json" } };
  return fetch(`${base}/${path}`, { ...options, body: JSON.stringify(body) });
}

/**
 * @param {HTMLImageElement} image
 * @returns {Promise<void>}
 */
export async function load(image) {
  if (image.dataset.src) image.src = URL.createObjectURL(await (await fetch(image.dataset.src, { headers })).blob());
}

/**
 * @typedef {{ lines?: string, draft?: string, clear?: boolean, refusal?: string }} Update
 */

/**
 * `EventSource` cannot send a header.
 * @param {(update: Update) => void} show
 * @returns {Promise<void>}
 */
async function readEvents(show) {
  const response = await fetch(`${base}/events`, { headers });
  if (response.status === 401 || response.status === 403) return show({ refusal: (await response.json()).detail });
  const reader = response.ok ? response.body?.pipeThrough(new TextDecoderStream()).getReader() : undefined;
  show({ clear: true });
  for (let rest = "", piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data:")) show(JSON.parse(line.slice("data:".length)));
  }
}

/**
 * @param {(update: Update) => void} show
 * @returns {Promise<never>}
 */
export async function listen(show) {
  for (;;) {
    await readEvents(show).catch(() => {});
    await new Promise((resolve) => setTimeout(resolve, BETWEEN_TRIES));
  }
}

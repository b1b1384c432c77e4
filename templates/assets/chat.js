// The server draws the conversation. This sends what is typed or pressed, and puts in what the server sends back.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`The page has no #${id}`);
  return found;
}

const scroller = element("scroller", HTMLElement);
const lines = element("lines", HTMLElement);
const draft = element("draft", HTMLElement);
const failure = element("failure", HTMLElement);
const composer = element("composer", HTMLFormElement);
const text = element("text", HTMLTextAreaElement);

/** The latest message that may not have arrived. Sending it again with the same nonce cannot double it. */
let unconfirmed = { text: "", nonce: 0 };

/**
 * Shows why, if it fails.
 * @param {string} path
 * @param {object} body
 * @returns {Promise<boolean>} whether the server took it
 */
async function post(path, body) {
  try {
    const response = await fetch(`${location.pathname}/${path}`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    failure.textContent = response.ok ? "" : (await response.json()).detail;
    return response.ok;
  } catch {
    failure.textContent = composer.dataset.offline ?? "";
    return false;
  }
}

/**
 * @param {string} message
 * @returns {Promise<boolean>} whether the server has it
 */
async function send(message) {
  if (unconfirmed.text !== message) unconfirmed = { text: message, nonce: Math.floor(Math.random() * 2 ** 53) };
  const hasArrived = await post("messages", unconfirmed);
  if (hasArrived) unconfirmed = { text: "", nonce: 0 };
  return hasArrived;
}

/**
 * Keeps the lines that are unchanged, so that a screen reader announces only the new ones.
 * @param {string} html
 * @returns {void}
 */
function showLines(html) {
  const fresh = [...new DOMParser().parseFromString(html, "text/html").body.children];
  const shown = [...lines.children];
  let same = 0;
  while (same < shown.length && shown[same].isEqualNode(fresh[same] ?? null)) same += 1;
  for (const line of shown.slice(same)) line.remove();
  lines.append(...fresh.slice(same));
}

/** @returns {void} */
function listen() {
  const events = new EventSource(`${location.pathname}/events`);
  events.onopen = () => draft.replaceChildren();
  events.onmessage = (event) => {
    /** @type {{ lines?: string, draft?: string, clear?: boolean }} */
    const update = JSON.parse(event.data);
    const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
    if (update.lines !== undefined) showLines(update.lines);
    if (update.clear) draft.replaceChildren();
    if (update.draft) draft.append(update.draft);
    if (isAtEnd) scroller.scrollTop = scroller.scrollHeight;
  };
  // A browser reconnects after a broken connection, but not after an error from a proxy.
  events.onerror = () => {
    if (events.readyState === EventSource.CLOSED) setTimeout(listen, 3000);
  };
}

composer.addEventListener("submit", async (event) => {
  event.preventDefault();
  const message = text.value.trim();
  if (!message) return;
  text.value = "";
  scroller.scrollTop = scroller.scrollHeight;
  if (!(await send(message))) text.value = [message, text.value].filter(Boolean).join("\n");
});

text.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  composer.requestSubmit();
});

lines.addEventListener("click", async ({ target: button }) => {
  if (!(button instanceof HTMLButtonElement)) return;
  const request = button.closest("[data-approval]");
  if (!(request instanceof HTMLElement)) return;
  button.disabled = true;
  await post(`approvals/${request.dataset.approval}`, { button: button.value, digest: request.dataset.digest });
  button.disabled = false;
});

document.getElementById("reset")?.addEventListener("click", () => send("/reset"));

scroller.scrollTop = scroller.scrollHeight;
listen();

// The server draws the conversation. This sends what is typed or pressed, and puts in what the server sends back.

import { listen, load, post } from "./connection.js";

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
/** Staff can attach nothing, so their page has neither. */
const picker = /** @type {HTMLInputElement | null} */ (document.getElementById("files"));
const chosen = document.getElementById("chosen");

/** @type {File[]} */
let attached = [];

/**
 * The latest message that may not have arrived. Sending it again with the same nonce cannot double it.
 * @type {{ text: string, files: File[], nonce: number } | null}
 */
let unconfirmed = null;

/**
 * Shows why, if it fails.
 * @param {string} path
 * @param {object} body
 * @returns {Promise<boolean>} whether the server took it
 */
async function tell(path, body) {
  try {
    const response = await post(path, body);
    failure.textContent = response.ok ? "" : (await response.json()).detail;
    return response.ok;
  } catch {
    failure.textContent = composer.dataset.offline ?? "";
    return false;
  }
}

/**
 * @param {File} file
 * @returns {Promise<{ name: string, data: string }>}
 */
function encoded(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: String(reader.result) });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

/**
 * @param {string} message
 * @param {File[]} files
 * @returns {Promise<boolean>} whether the server has it
 */
async function send(message, files) {
  // The server would cut the upload off, and the browser would then not show its answer.
  if (files.reduce((bytes, file) => bytes + file.size, 0) > Number(picker?.dataset.mostBytes ?? 0)) {
    failure.textContent = picker?.dataset.tooLarge ?? "";
    return false;
  }
  const sent = unconfirmed?.files ?? [];
  const hasSameFiles = files.length === sent.length && files.every((file) => sent.includes(file));
  if (unconfirmed?.text !== message || !hasSameFiles) {
    unconfirmed = { text: message, files, nonce: Math.floor(Math.random() * 2 ** 53) };
  }
  const { nonce } = unconfirmed;
  const hasArrived = await Promise.all(files.map(encoded)).then(
    (contents) => tell("messages", { text: message, nonce, files: contents }),
    (error) => {
      failure.textContent = String(error);
      return false;
    },
  );
  if (hasArrived) unconfirmed = null;
  return hasArrived;
}

/**
 * Shows the files that will go with the next message, each as a button that removes it.
 * @param {File[]} files
 * @returns {void}
 */
function attach(files) {
  attached = files;
  const items = files.map((file) => {
    const item = document.createElement("li");
    const remove = item.appendChild(document.createElement("button"));
    Object.assign(remove, { type: "button", className: "small", textContent: `${file.name} ✕` });
    remove.onclick = () => attach(attached.filter((other) => other !== file));
    return item;
  });
  chosen?.replaceChildren(...items);
}

/** Each line as the server wrote it. */
let shown = [...lines.children].map((line) => line.outerHTML);

/**
 * Keeps the lines that are unchanged, so that a screen reader announces only the new ones.
 * @param {string} html
 * @returns {void}
 */
function showLines(html) {
  const fresh = [...new DOMParser().parseFromString(html, "text/html").body.children];
  const [before, kept] = [shown, [...lines.children]];
  shown = fresh.map((line) => line.outerHTML);
  let place = 0;
  const wanted = fresh.map((line, index) => {
    const found = before.indexOf(shown[index], place);
    if (found < 0) return line;
    place = found + 1;
    return kept[found];
  });
  for (const line of kept) if (!wanted.includes(line)) line.remove();
  for (const [index, line] of wanted.entries()) {
    if (line === lines.children[index]) continue;
    lines.insertBefore(line, lines.children[index] ?? null);
    line.querySelectorAll("img").forEach(load);
  }
}

/**
 * @param {import("./connection.js").Update} update
 * @returns {void}
 */
function show(update) {
  const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
  if (update.lines !== undefined) showLines(update.lines);
  if (update.clear) draft.replaceChildren();
  if (update.draft) draft.append(update.draft);
  if (update.refusal) failure.textContent = update.refusal;
  if (isAtEnd) scroller.scrollTop = scroller.scrollHeight;
}

composer.addEventListener("submit", async (event) => {
  event.preventDefault();
  const message = text.value.trim();
  const files = attached;
  if (!message && files.length === 0) return;
  text.value = "";
  attach([]);
  scroller.scrollTop = scroller.scrollHeight;
  if (await send(message, files)) return;
  text.value = [message, text.value].filter(Boolean).join("\n");
  attach([...files, ...attached]);
});

document.getElementById("attach")?.addEventListener("click", () => picker?.click());

picker?.addEventListener("change", () => {
  attach([...attached, ...(picker.files ?? [])]);
  picker.value = "";
  text.focus();
});

text.addEventListener("paste", ({ clipboardData }) => {
  // What is copied from a spreadsheet comes as text and as a picture of it.
  if (picker && clipboardData && !clipboardData.types.includes("text/plain")) {
    attach([...attached, ...clipboardData.files]);
  }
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
  await tell(`approvals/${request.dataset.approval}`, { button: button.value, digest: request.dataset.digest });
  button.disabled = false;
});

document.getElementById("reset")?.addEventListener("click", () => send("/reset", []));

scroller.scrollTop = scroller.scrollHeight;
listen(show);

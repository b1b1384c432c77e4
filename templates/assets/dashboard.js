// Every page works without this. It keeps them up to date, and adds keys, local times and differences.

import { showDifference } from "./diff.js";
import { listenForKeys } from "./keys.js";
import { keepLive } from "./live.js";

const { lang } = document.documentElement;
/** Deadlines are by the server's clock, whatever this device's says. */
const skew = Date.parse(document.querySelector("[data-now]")?.getAttribute("data-now") ?? "") - Date.now();
const relative = new Intl.RelativeTimeFormat(lang, { style: "short" });
const exact = new Intl.DateTimeFormat(lang, { dateStyle: "medium", timeStyle: "medium" });

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];
/** In seconds. */
const URGENT = 15 * 60;

/** @returns {void} */
function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const seconds = (moment.getTime() - Date.now() - skew) / 1000;
    const [unit, length] = UNITS.find(([, length]) => Math.abs(seconds) >= 2 * length) ?? ["second", 1];
    time.title = exact.format(moment);
    time.textContent =
      time.dataset.style === "exact" ? time.title : relative.format(Math.round(seconds / length), unit);
    time.classList.toggle("soon", seconds < URGENT);
  }
}

/**
 * @param {EventTarget | null} input
 * @returns {void}
 */
function showEdit(input) {
  if (!(input instanceof HTMLTextAreaElement) || input.dataset.original === undefined) return;
  const place = input.closest("label")?.nextElementSibling;
  if (input.value === input.dataset.original) place?.replaceChildren();
  else if (place) showDifference(place, input.dataset.original, input.value);
}

/**
 * @param {HTMLElement} button
 * @param {HTMLElement} source
 * @returns {Promise<void>}
 */
async function copy(button, source) {
  // Without HTTPS there is no clipboard, and the selection is all that can be offered.
  getSelection()?.selectAllChildren(source);
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(source.textContent ?? "");
  button.textContent = button.dataset.done ?? "";
}

document.addEventListener("click", (event) => {
  const button = event.target;
  if (!(button instanceof HTMLButtonElement)) return;
  // The second half of a double click would land on the next request's button.
  if (button.type === "submit" && event.detail > 1) event.preventDefault();
  const other = document.getElementById(button.dataset.opens ?? button.dataset.copies ?? "");
  if (other instanceof HTMLDialogElement) other.showModal();
  else if (other) copy(button, other).catch(() => {});
});
document.addEventListener("input", ({ target }) => showEdit(target));

/**
 * On a phone the sections are one row that scrolls.
 * @returns {void}
 */
function showSection() {
  const current = document.querySelector("#nav [aria-current]");
  if (current instanceof HTMLElement) current.parentElement?.scrollTo(current.offsetLeft - 60, 0);
}

keepLive(showTimes);
addEventListener("resize", showSection);
showSection();
listenForKeys();
showTimes();
setInterval(showTimes, 5000);
document.querySelectorAll("textarea").forEach(showEdit);
for (const place of document.querySelectorAll("p")) {
  if (place.dataset.before) showDifference(place, place.dataset.before, place.textContent ?? "");
}

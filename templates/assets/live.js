// Keeps each element with `data-live` as the server would draw it now, without taking anything from under the reader.

/** For a page that has no events, in milliseconds. */
const POLL = 3000;

/**
 * What the server last sent for each id. The page itself differs, because times are rewritten.
 * @type {Map<string, string>}
 */
const received = new Map();

/**
 * @param {ParentNode} root
 * @returns {void}
 */
function remember(root) {
  for (const region of root.querySelectorAll("[data-live]")) received.set(region.id, region.outerHTML);
}

/**
 * @param {Element} region
 * @returns {boolean}
 */
function isInUse(region) {
  const isTypedIn = [...region.querySelectorAll("textarea")].some(
    (input) => input.value !== input.defaultValue || input === document.activeElement,
  );
  return isTypedIn || region.querySelector("details[open]") !== null;
}

/**
 * @param {Element} region
 * @param {Element} fresh
 * @returns {void}
 */
function replace(region, fresh) {
  const focused = region.contains(document.activeElement) ? document.activeElement?.getAttribute("href") : null;
  received.set(region.id, fresh.outerHTML);
  remember(fresh);
  const { scrollLeft } = region;
  region.replaceWith(fresh);
  fresh.scrollLeft = scrollLeft;
  if (focused) [...fresh.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus();
}

/** @returns {Promise<void>} */
async function refresh() {
  const source = document.querySelector("[data-source]")?.getAttribute("data-source") ?? location.href;
  const response = await fetch(source, { headers: { accept: "text/html" } });
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (!fresh || !region.isConnected || fresh.outerHTML === received.get(region.id)) continue;
    if (fresh.getAttribute("data-version") !== region.getAttribute("data-version")) {
      document.getElementById("changed")?.removeAttribute("hidden");
    } else if (!isInUse(region)) {
      replace(region, fresh);
    }
  }
}

/**
 * Call it before anything else changes the page.
 * @param {() => void} afterwards
 * @returns {void}
 */
export function keepLive(afterwards) {
  remember(document);
  if (received.size === 0) return;
  const showLoss = (/** @type {boolean} */ isLost) =>
    document.getElementById("offline")?.toggleAttribute("hidden", !isLost);
  let [isLooking, isWanted] = [false, false];
  const look = async () => {
    isWanted = !document.hidden;
    while (isWanted && !isLooking) {
      [isLooking, isWanted] = [true, false];
      showLoss(
        await refresh().then(
          () => false,
          () => true,
        ),
      );
      afterwards();
      isLooking = false;
    }
  };

  const path = document.querySelector("[data-events]")?.getAttribute("data-events");
  /** @type {EventSource | null} */
  let events = null;
  // A browser has six connections for a host, so a tab that is out of sight gives its own up.
  const connect = () => {
    events?.close();
    events = path && !document.hidden ? Object.assign(new EventSource(path), { onmessage: look, onerror: look }) : null;
  };
  document.addEventListener("visibilitychange", connect);
  connect();
  setInterval(() => {
    if (!path) look();
    else if (events?.readyState === EventSource.CLOSED) connect();
  }, POLL);
}

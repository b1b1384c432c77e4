// Keyboard shortcuts. None of them decides: `a` only moves to the button, which still has to be pressed.

const SETTING = "countersign.keys";

/**
 * In the inbox the row is opened. Elsewhere it gets the focus.
 * @param {number} step
 * @returns {void}
 */
function move(step) {
  const queue = document.getElementById("queue");
  const rows = [...(queue ?? document).querySelectorAll("a")].filter((link) => "row" in link.dataset);
  const current = rows.findIndex((row) => row.matches(queue ? "[aria-current]" : ":focus"));
  const next = rows[Math.max(0, current + step)];
  if (queue) next?.click();
  else next?.focus();
}

/** @returns {void} */
export function listenForKeys() {
  const isOn = document.getElementById("keys-on");
  if (!(isOn instanceof HTMLInputElement)) return;
  isOn.checked = localStorage.getItem(SETTING) !== "off";
  isOn.addEventListener("change", () => localStorage.setItem(SETTING, isOn.checked ? "on" : "off"));

  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (target instanceof HTMLElement && target.matches("input, textarea, select")) {
      if (key === "Escape") target.blur();
      return;
    }
    if (!isOn.checked || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]"))
      return;
    if (key === "j" || key === "k") return move(key === "j" ? 1 : -1);
    const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
    if (key === "/" && !control) return location.assign("/approvals#words");
    if (!(control instanceof HTMLElement)) return;
    event.preventDefault();
    control.closest("details")?.setAttribute("open", "");
    if (control.dataset.opens) control.click();
    else control.focus();
  });
}

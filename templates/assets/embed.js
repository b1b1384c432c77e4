// Runs in another site's page: a button that opens the chat in a frame. Styles are set one by one, which that
// site's content security policy allows.

(() => {
  const script = document.currentScript;
  if (!(script instanceof HTMLScriptElement)) return;
  // The server puts in the visitor's language.
  const [openLabel, closeLabel] = ["OPEN", "CLOSE"];
  const address = new URL(script.src.replace(/\/chat\.js.*/, ""));

  /**
   * It is kept by the site, because a browser may give a frame no storage.
   * @returns {string}
   */
  function visitorKey() {
    const fresh = [...crypto.getRandomValues(new Uint32Array(8))]
      .map((part) => part.toString(16).padStart(8, "0"))
      .join("");
    try {
      if (!localStorage.getItem("countersign.visitor")) localStorage.setItem("countersign.visitor", fresh);
      return localStorage.getItem("countersign.visitor") ?? fresh;
    } catch {
      return fresh;
    }
  }

  const frame = Object.assign(document.createElement("iframe"), { title: openLabel });
  const button = Object.assign(document.createElement("button"), { type: "button", id: "countersign-chat" });
  const corner = { position: "fixed", right: "16px", zIndex: "2147483000", border: "0", boxShadow: "0 6px 28px #0004" };
  const size = { width: "min(400px, 100vw - 32px)", height: "min(640px, 100dvh - 92px)" };
  Object.assign(frame.style, corner, size, { bottom: "76px", borderRadius: "14px" });
  Object.assign(button.style, corner, {
    bottom: "16px",
    padding: "13px 22px",
    borderRadius: "24px",
    cursor: "pointer",
  });
  Object.assign(button.style, { background: "#1f4fd8", color: "#fff", font: "600 15px/22px system-ui, sans-serif" });

  /**
   * @param {boolean} isOpen
   * @returns {void}
   */
  const show = (isOpen) => {
    if (isOpen && !frame.isConnected) {
      address.searchParams.set("language", document.documentElement.lang);
      // No server is sent what follows the #.
      address.hash = encodeURIComponent(
        script.dataset.token ? `Bearer ${script.dataset.token}` : `Visitor ${visitorKey()}`,
      );
      frame.src = address.href;
      button.after(frame);
    }
    frame.style.display = isOpen ? "block" : "none";
    button.textContent = isOpen ? closeLabel : openLabel;
    button.ariaExpanded = String(isOpen);
  };
  button.addEventListener("click", () => show(button.ariaExpanded !== "true"));
  show(false);
  if (document.body) document.body.append(button);
  else addEventListener("DOMContentLoaded", () => document.body.append(button));
})();

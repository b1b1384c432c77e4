// What has changed in a text, word by word.

/** Past this many pairs of words, all after the first change counts as changed. */
const MOST_PAIRS = 1_000_000;

/**
 * For each place in both lists, how many words the rest of them have in common.
 * @param {string[]} before
 * @param {string[]} after
 * @returns {Uint32Array[] | null}
 */
function inCommon(before, after) {
  if (before.length * after.length > MOST_PAIRS) return null;
  const table = Array.from({ length: before.length + 1 }, () => new Uint32Array(after.length + 1));
  for (let old = before.length - 1; old >= 0; old--) {
    for (let now = after.length - 1; now >= 0; now--) {
      table[old][now] =
        before[old] === after[now] ? table[old + 1][now + 1] + 1 : Math.max(table[old + 1][now], table[old][now + 1]);
    }
  }
  return table;
}

/**
 * @param {Element} place
 * @param {string} oldText
 * @param {string} newText
 * @returns {void}
 */
export function showDifference(place, oldText, newText) {
  const [before, after] = [oldText, newText].map((text) => text.split(/(\s+)/));
  const table = inCommon(before, after);
  place.replaceChildren();
  for (let old = 0, now = 0; old < before.length || now < after.length; ) {
    const isSame = before[old] === after[now];
    const wasRemoved =
      old < before.length && (now === after.length || !table || table[old + 1][now] >= table[old][now + 1]);
    const tag = isSame ? "SPAN" : wasRemoved ? "DEL" : "INS";
    const last = place.lastElementChild;
    const piece = last?.tagName === tag ? last : place.appendChild(document.createElement(tag));
    piece.append(tag === "INS" ? after[now] : before[old]);
    if (tag !== "INS") old += 1;
    if (tag !== "DEL") now += 1;
  }
}

// Words, numbers and elements. All text reaches the page through `element`, as text nodes.

/** @type {Record<Outcome, string>} */
const GLYPHS = { done: "✓", failed: "✕", cancelled: "⊘", "timed out": "◷", open: "…" };

/** @type {[nanos: number, name: string][]} */
const UNITS = [[3.6e12, "h"], [6e10, "min"], [1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];

/**
 * Shows a time to three figures, or finely enough to tell it from one that is `resolution` away, but with no more
 * than `decimals`. Those are grouped in threes.
 * @type {(nanos: number, resolution?: number, decimals?: number) => string}
 */
function showTime(nanos, resolution = nanos / 100, decimals = 12) {
  if (nanos === 0) return "0";
  const [unit, name] = UNITS.find(([unit]) => (unit > 1e9 ? nanos >= 10 * unit && resolution >= 1e9 : nanos >= unit)) ?? [1, "ns"];
  const digits = Math.min(decimals, Math.max(0, Math.ceil(Math.log10(unit / resolution))));
  const [whole, fraction] = String(Number((nanos / unit).toFixed(digits))).split(".");
  return `${whole}${fraction ? `.${fraction.replace(/\d{3}(?=\d)/g, "$&\u202f")}` : ""} ${name}`;
}

/** @type {(stretch: {from: Moment, to: Moment}) => string} */
function showLength(stretch) {
  return showTime(lengthOf(stretch));
}

/** @type {(n: number) => string} */
function showNumber(n) {
  return n.toLocaleString("en");
}

/** @type {(n: number, one: string, many: string) => string} */
function showCount(n, one, many) {
  return `${showNumber(n)} ${n === 1 ? one : many}`;
}

/** @type {(span: Span) => string} */
function showSpan({ activity, site, cleaning }) {
  const verb = activity === "waiting" ? "waiting on" : activity === "running" ? activity : `${activity}:`;
  const doing = site ? `${verb} ${site.what}` : activity;
  return cleaning ? `cleanup: ${doing}` : doing;
}

/** Control characters, line separators, and what is invisible or changes the direction of text. */
const HIDDEN = /[\p{Cc}\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]/gu;

/** Escapes the characters that would not show as what they are, other than those in `kept`.
 * @type {(text: string, kept?: string) => string} */
function visible(text, kept = "") {
  return text.replace(HIDDEN, (found) => (kept.includes(found) ? found : `\\u{${found.charCodeAt(0).toString(16)}}`));
}

/** @type {(tag: string, className: string, ...children: (Node | string | null)[]) => HTMLElement} */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child !== null));
  return node;
}

/** @type {(outcome: Outcome) => HTMLElement} */
function glyph(outcome) {
  const node = element("span", "glyph", GLYPHS[outcome]);
  node.dataset.outcome = node.title = outcome;
  return node;
}

/** A site's file and line, without the directory. @type {(site: Site) => string} */
function showSite({ place }) {
  return place.replace(/^.*[/\\]/, "");
}

/** Work without a name is named after its site. @type {(life: Life) => string} */
function showName({ name, site }) {
  if (name === site.place) return showSite(site);
  return name.trim() ? visible(name) : `"${visible(name)}"`;
}

/** A row's name, with its index if it is an item. @type {(row: Row) => string} */
function showRow({ life, item }) {
  return item === null ? showName(life) : `${showName(life)} [${item}]`;
}

/** @type {(site: ?Site) => ?HTMLElement} */
function place(site) {
  return site && Object.assign(element("code", "faint", showSite(site)), { title: site.place });
}

/** A line for each routine that a wait is inside, innermost first. @type {(calls: Site[]) => HTMLElement[]} */
function callLines(calls) {
  return calls.map((call) => element("p", "call faint", `in ${call.what}, called at `, place(call)));
}

/** @type {(id: string) => HTMLElement} */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

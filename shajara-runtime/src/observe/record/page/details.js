// The side panel and the tooltip.

/** The most items of one list in the panel. */
const MAX_ITEMS = 200;
const MAX_ANCESTORS = 6;

/** @type {Record<string, string>} */
const HELP = {
  Click: "show a row's details",
  "Double-click": "zoom to a row",
  "Ctrl + wheel": "zoom (or + and −; 0 fits)",
  Drag: "move along the timeline",
  "↑ ↓ ← →": "walk and fold the tree",
  "/": "search; Enter steps on",
  Esc: "come back here",
};

/** @typedef {(row: Row) => void} Select */

/**
 * Returns what the panel shows while no row is selected.
 * @type {(run: Run, select: Select) => HTMLElement[]}
 */
function overview(run, select) {
  return [...failureList(run.failures, select), element("h3", "", "Getting around"), facts(HELP)];
}

/** @type {(run: Run, row: Row, select: Select) => HTMLElement[]} */
function detailsOf(run, row, select) {
  const { life, process } = row;
  const spans = process ? spansOf(run, process) : [];
  /** @type {(counts: (span: Span) => boolean) => ?string} */
  const total = (counts) => {
    const nanos = spans.filter(counts).reduce((sum, { from, to }) => sum + to.nanos - from.nanos, 0);
    return nanos > 0 ? showTime(nanos) : null;
  };
  return [
    element("h2", "", glyph(life.outcome), life.name),
    facts({
      [row.isScope ? "Scope" : "Process"]: life.outcome === "open" ? "still open" : life.outcome,
      Inside: row.parent && pathTo(row.parent, select),
      Caller: row.caller && row.caller !== row.parent ? link(row.caller, select) : null,
      Source: place(life.site),
      Began: showTime(life.from.nanos),
      Lasted: showLength(life),
      Running: total((span) => span.activity === "running"),
      Cleanup: total((span) => span.cleaning),
    }),
    ...failureList(row.failures, select),
    element("h3", "", "Events"),
    ...eventList(row, spans),
  ];
}

/** @type {(entries: Record<string, Node | string | null>) => HTMLElement} */
function facts(entries) {
  const pairs = Object.entries(entries).filter(([, value]) => value !== null);
  return element("dl", "", ...pairs.flatMap(([term, value]) => [element("dt", "", term), element("dd", "", value)]));
}

/** @type {(row: Row, select: Select) => HTMLElement} */
function link(row, select) {
  const button = element("button", "link", showName(row.life));
  button.onclick = () => select(row);
  return button;
}

/** @type {(row: Row, select: Select) => HTMLElement} */
function pathTo(row, select) {
  const path = element("span", "", link(row, select));
  for (let above = row.parent; above; above = above.parent) {
    if (row.depth - above.depth >= MAX_ANCESTORS) return element("span", "", "… / ", path);
    path.prepend(link(above, select), " / ");
  }
  return path;
}

/** @type {(failures: Failure[], select: Select) => HTMLElement[]} */
function failureList(failures, select) {
  if (failures.length === 0) return [];
  const cards = failures.slice(0, MAX_ITEMS).map(({ at, message, panic, row, site }) =>
    element(
      "div",
      "failure",
      element("p", "message", message),
      element("p", "faint", panic ? "panic in " : "in ", link(row, select), ` at ${showTime(at.nanos)}`),
      place(site),
    ),
  );
  const rest = failures.length - cards.length;
  if (rest > 0) cards.push(element("p", "faint", `${showNumber(rest)} more: search to find one`));
  return [element("h3", "", showCount(failures.length, "failure", "failures")), ...cards];
}

/** @typedef {{at: Moment, text: string, site: ?Site}} Happening */

/** @type {(row: Row) => Happening[]} */
function marksOf(row) {
  return [
    ...cancellationsOf(row).map(({ at, cause, site }) => ({ at, text: `▼ ${cause}`, site })),
    ...row.failures.map(({ at, panic, site }) => ({ at, text: panic ? "◆ panic" : "◆ failure", site })),
  ];
}

/** @type {(row: Row, spans: Span[]) => HTMLElement[]} */
function eventList(row, spans) {
  const { life } = row;
  /** @type {Happening[]} */
  const events = [
    ...spans.map((span) => ({ at: span.from, text: showSpan(span), site: span.site })),
    ...marksOf(row),
    { at: life.to, text: `${GLYPHS[life.outcome]} ${life.outcome}`, site: null },
  ].sort((a, b) => a.at.step - b.at.step);
  const items = events.slice(-MAX_ITEMS).map(({ at, text, site }) =>
    element("li", "", element("span", "faint", showTime(at.nanos)), element("span", "", text), place(site)),
  );
  const list = element("ol", "events", ...items);
  const rest = events.length - items.length;
  return rest > 0 ? [element("p", "faint", `${showNumber(rest)} earlier ones are on the timeline`), list] : [list];
}

/**
 * Describes what lies under the pointer at `x`.
 * @type {(lens: Lens, row: Row, x: number) => HTMLElement[]}
 */
function tooltipOf(lens, row, x) {
  const marks = marksOf(row).filter(({ at }) => Math.abs(lens.xOf(at) - x) <= 5);
  if (marks.length > 0) {
    return marks.slice(0, 5).map(({ at, text, site }) => element("p", "", `${text} at ${showTime(at.nanos)} `, place(site)));
  }
  const spans = row.process ? spansOf(lens.run, row.process) : [];
  const span = spans.find(({ from, to }) => lens.xOf(from) <= x && x <= Math.max(lens.xOf(to), lens.xOf(from) + 3));
  if (!span) return [];
  const length = `for ${showLength(span)}, from ${showTime(span.from.nanos)} `;
  return [element("p", "", showSpan(span)), element("p", "faint", length, place(span.site))];
}

// The side panel and the tooltip.

/** How many items a list in the panel shows at first. */
const FIRST_ITEMS = 200;
const FIRST_OPEN = 10;
const SLOWEST = 5;
const MAX_ANCESTORS = 6;

/** @type {Record<string, string>} */
const HELP = {
  Click: "show a row's details",
  "Double-click": "zoom to a row (or Enter)",
  "Ctrl + wheel": "zoom (or + and −; 0 fits)",
  Drag: "move along the timeline (or Shift + ← →)",
  "↑ ↓ ← →": "walk and fold the tree",
  "/": "search; Enter steps on",
  "[ ]": "narrow and widen the names",
  Esc: "leave the search, and come back here",
};

/** @typedef {(row: Row) => void} Select */

/**
 * Returns what the panel shows while no row is selected.
 * @type {(lens: Lens, select: Select) => HTMLElement[]}
 */
function overview(lens, select) {
  const { run } = lens;
  const stopped = element("p", "notice", "Stopped by a second signal, before its cleanup had ended.");
  return [
    ...(run.data.wasStopped ? [stopped] : []),
    ...openList(run, select),
    ...failureList(lens, run.failures, select),
    ...slowList(run, select),
    element("h3", "", "Getting around"),
    facts(HELP),
  ];
}

/** Lists what is open, oldest first, each with its age and what it is doing. @type {(run: Run, select: Select) => HTMLElement[]} */
function openList(run, select) {
  const rows = run.rows.filter((row) => isOpen(row) && row.kind !== "Scope");
  if (rows.length === 0) return [];
  rows.sort((a, b) => a.life.from.step - b.life.from.step);
  const list = paged(element("ol", "rows open"), rows, FIRST_OPEN, (row) => {
    const span = row.process?.life.outcome === "open" ? spansOf(run, row.process).at(-1) : null;
    const doing = span ? element("p", "faint", `${showSpan(span)} for ${showLength(span)} `, place(span.site)) : null;
    return element("li", "", link(row, select), element("span", "took", showLength(row.life)), doing);
  });
  return [element("h3", "", `${showNumber(rows.length)} still open`), ...list];
}

/** @type {(run: Run, select: Select) => HTMLElement[]} */
function slowList(run, select) {
  const rows = run.rows.filter((row) => row.kind === "launch" && !isOpen(row));
  if (rows.length <= SLOWEST) return [];
  rows.sort((a, b) => lengthOf(b.life) - lengthOf(a.life));
  const list = paged(element("ol", "rows slow"), rows, SLOWEST, (row) =>
    element("li", "", link(row, select), element("span", "took", showLength(row.life))),
  );
  return [element("h3", "", "Slowest launches"), ...list];
}

/**
 * Fills `list` with the first of `items`. Returns it with a button that shows more, until all are there.
 * @template T
 * @param {HTMLElement} list
 * @param {T[]} items
 * @param {number} first
 * @param {(item: T) => HTMLElement} draw
 * @returns {HTMLElement[]}
 */
function paged(list, items, first, draw) {
  const button = element("button", "more");
  let next = first;
  const extend = () => {
    for (const item of items.slice(list.childElementCount, next)) list.append(draw(item));
    const shown = list.childElementCount;
    next = Math.min(items.length, Math.max(2 * shown, shown + 1000));
    button.textContent = `Show ${showNumber(next - shown)} more${next < items.length ? ` of ${showNumber(items.length - shown)}` : ""}`;
    button.hidden = next === shown;
  };
  button.onclick = extend;
  extend();
  return [list, button];
}

/** @type {(lens: Lens, row: Row, select: Select) => HTMLElement[]} */
function detailsOf(lens, row, select) {
  const { life, process } = row;
  const spans = process ? spansOf(lens.run, process) : [];
  /** @type {(counts: (span: Span) => boolean) => ?string} */
  const total = (counts) => {
    const nanos = spans.filter(counts).reduce((sum, span) => sum + lengthOf(span), 0);
    return nanos > 0 ? showTime(nanos) : null;
  };
  const waits = spans.filter((span) => span.activity === "waiting" && lengthOf(span) > 0);
  const longest = waits.length > 1 ? waits.reduce((a, b) => (lengthOf(b) > lengthOf(a) ? b : a)) : null;
  const label = lens.labeller([life.from, life.to]);
  return [
    element("h2", "", glyph(life.outcome), showRow(row)),
    facts({
      [row.isScope ? "Scope" : "Process"]: isOpen(row) ? "still open" : life.outcome,
      Inside: row.parent && pathTo(row.parent, select),
      Caller: row.caller && row.caller !== row.parent ? link(row.caller, select) : null,
      Source: place(life.site),
      Began: label(life.from),
      [isOpen(row) ? "Age" : "Lasted"]: showLength(life),
      Running: total(isWork),
      "Waiting for a thread": total((span) => span.activity === "waiting for a thread"),
      Cleanup: total((span) => span.cleaning),
      "Longest wait": longest && element("span", "", `${showLength(longest)} from ${label(longest.from)} `, place(longest.site)),
    }),
    ...failureList(lens, row.failures, select),
    element("h3", "", "Events"),
    ...eventList(lens, row, spans),
  ];
}

/** @type {(entries: Record<string, Node | string | null>) => HTMLElement} */
function facts(entries) {
  const pairs = Object.entries(entries).filter(([, value]) => value !== null);
  return element("dl", "", ...pairs.flatMap(([term, value]) => [element("dt", "", term), element("dd", "", value)]));
}

/** @type {(row: Row, select: Select) => HTMLElement} */
function link(row, select) {
  const button = element("button", "link", showRow(row));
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

/** @type {Record<Fate, string>} */
const FATES = {
  final: "ended ",
  pending: "its scope is still open",
  reported: "went to the report hook",
  handled: "handled",
  "passed up": "passed up from below",
};

/** @type {(lens: Lens, failures: Failure[], select: Select) => HTMLElement[]} */
function failureList(lens, failures, select) {
  if (failures.length === 0) return [];
  const label = lens.labeller(failures.flatMap(({ at, row }) => [at, row.life.from]));
  const cards = paged(element("div", ""), failures, FIRST_ITEMS, ({ at, message, sources, lines, panic, row, fate, ended }) => {
    const card = element(
      "div",
      "failure",
      element("p", "message", visible(message, "\n\t")),
      ...sources.map((source) => element("p", "source", `caused by: ${visible(source, "\n\t")}`)),
      ...lines.map((line) => element("p", "line faint", place(line), line.what ? ` in ${line.what}` : null)),
      element("p", "faint", panic ? "panic in " : "in ", link(row, select), ` at ${label(at)}`),
      element("p", "fate", FATES[fate], ended && link(ended, select)),
    );
    card.dataset.fate = fate;
    return card;
  });
  const handled = failures.filter(({ fate }) => fate === "handled").length;
  const heading = showCount(failures.length, "failure", "failures") + (handled ? `, ${showNumber(handled)} handled` : "");
  return [element("h3", "", heading), ...cards];
}

/** @typedef {{at: Moment, text: string, site: ?Site, nanos?: number}} Happening */

/** @type {(row: Row) => Happening[]} */
function marksOf(row) {
  return [
    ...cancellationsOf(row).map(({ at, cause, site }) => ({ at, text: `▼ ${cause}`, site })),
    ...row.failures.map(({ at, panic, lines, fate }) => {
      const what = panic ? "panic" : "failure";
      return { at, text: fate === "passed up" ? `◇ ${what} passed up` : `◆ ${what}`, site: lines[0] };
    }),
  ];
}

/** @type {(lens: Lens, row: Row, spans: Span[]) => HTMLElement[]} */
function eventList(lens, row, spans) {
  const { life } = row;
  /** @type {Happening[]} */
  const events = [
    ...spans.map((span) => ({ at: span.from, text: showSpan(span), site: span.site, nanos: lengthOf(span) })),
    ...marksOf(row),
    { at: life.to, text: `${GLYPHS[life.outcome]} ${life.outcome}`, site: null },
  ].sort((a, b) => a.at.step - b.at.step);
  const label = lens.labeller(events.map(({ at }) => at));
  return paged(element("ol", "events"), events, FIRST_ITEMS, ({ at, text, site, nanos }) => {
    const length = nanos ? element("span", "took", showTime(nanos)) : null;
    return element("li", "", element("span", "faint", label(at)), element("span", "", text), length, place(site));
  });
}

/**
 * Describes what lies under the pointer at `x`.
 * @type {(lens: Lens, row: Row, x: number) => HTMLElement[]}
 */
function tooltipOf(lens, row, x) {
  const marks = marksOf(row).filter(({ at }) => Math.abs(lens.xOf(at) - x) <= 5);
  const label = lens.labeller([row.life.from, row.life.to]);
  if (marks.length > 0) {
    return marks.slice(0, 5).map(({ at, text, site }) => element("p", "", `${text} at ${label(at)} `, place(site)));
  }
  const spans = row.process ? spansOf(lens.run, row.process) : [];
  const span = spans.find(({ from, to }) => lens.xOf(from) <= x && x <= Math.max(lens.xOf(to), lens.xOf(from) + 3));
  if (!span) return [];
  const length = `for ${showLength(span)}, from ${label(span.from)} `;
  return [element("p", "", showSpan(span)), element("p", "faint", length, place(span.site))];
}

// The side panel and the tooltip.

/** How many items a list in the panel shows at first. */
const FIRST_ITEMS = 200;
const FIRST_OPEN = 10;
/** Rows that only wait for others are shown at first only to make up this number. */
const LEAST_OPEN = 3;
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
  const stopped = element("p", "notice", "Stopped by a second signal or by exit_within, before its cleanup had ended.");
  const launches = run.rows.filter((row) => row.kind === "launch");
  const siblings = run.rows.filter((row) => row.kind !== "launch" && (row.parent?.children.length ?? 0) > SLOWEST);
  return [
    ...(run.data.wasStopped ? [stopped] : []),
    ...openList(run, run.rows, select),
    ...failureList(lens, run.failures, select),
    ...slowList("Slowest launches", launches, select),
    ...slowList("Slowest children", siblings, select),
    element("h3", "", "Getting around"),
    facts(HELP),
  ];
}

/**
 * Lists what is open among `rows`, the leaves first, each with its age and what it is doing.
 * @type {(run: Run, rows: Row[], select: Select) => HTMLElement[]}
 */
function openList(run, rows, select) {
  const open = openRows(run, rows);
  if (open.length === 0) return [];
  const first = Math.max(LEAST_OPEN, open.slice(0, FIRST_OPEN).filter((row) => ownSpan(run, row)).length);
  const list = paged(element("ol", "rows open"), open, first, (row) => {
    const item = element("li", "", link(row, select), element("span", "took", showLength(row.life)));
    const span = ownSpan(run, row);
    if (span) {
      item.append(element("p", "doing", `${showSpan(span)} for ${showLength(span)} `, place(span.site)), ...callLines(span.calls));
      if (row.parent && row.parent.kind !== "Scope") item.append(element("p", "faint", "inside ", pathTo(row.parent, select)));
    }
    return item;
  });
  return [element("h3", "", `${showNumber(open.length)} still open`), ...list];
}

/**
 * Lists those of `rows` that have ended, the slowest first. A daemon is left out, since it lasts as long as its scope.
 * @type {(heading: string, rows: Row[], select: Select) => HTMLElement[]}
 */
function slowList(heading, rows, select) {
  const ended = rows.filter((row) => !isOpen(row) && !isDaemon(row));
  ended.sort((a, b) => lengthOf(b.life) - lengthOf(a.life));
  if (ended.length <= SLOWEST || lengthOf(ended[0].life) === 0) return [];
  const list = paged(element("ol", "rows slow"), ended, SLOWEST, (row) =>
    element("li", "", link(row, select), element("span", "took", showLength(row.life))),
  );
  return [element("h3", "", heading), ...list];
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
  button.onclick = () => {
    const shown = list.childElementCount;
    extend();
    // The button has moved away or gone, so reading goes on at the first new item.
    Object.assign(/** @type {HTMLElement} */ (list.children[shown]), { tabIndex: -1 }).focus();
  };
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
  const first = lens.run.rows.indexOf(row) + 1;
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
    ...openList(lens.run, lens.run.rows.slice(first, first + row.size), select),
    ...failureList(lens, row.failures, select),
    ...slowList("Slowest children", row.children, select),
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
  const cards = paged(element("div", ""), failures, FIRST_ITEMS, (failure) => {
    const { at, message, sources, lines, became, panic, inDefer, reported, row, fate, ended } = failure;
    const card = element(
      "div",
      inDefer ? "failure in-defer" : "failure",
      inDefer ? element("p", "kind", "in cleanup: ", element("code", "", "defer!")) : null,
      element("p", "message", visible(message, "\n\t")),
      ...sources.map((source) => element("p", "source", `caused by: ${visible(source, "\n\t")}`)),
      ...lines.map((line) => element("p", "line faint", place(line), line.what ? ` in ${line.what}` : null)),
      element("p", "faint", panic ? "panic in " : "in ", link(row, select), ` at ${label(at)}`),
      ...became.map((later) => element("p", "became faint", `passed on as: ${visible(later, "\n\t")}`)),
      element("p", "fate", FATES[fate], ended && link(ended, select), reported && ended ? `, and ${FATES.reported}` : null),
    );
    card.dataset.fate = fate;
    return card;
  });
  const handled = failures.filter(({ fate }) => fate === "handled").length;
  const inCleanup = failures.filter(({ inDefer }) => inDefer).length;
  const heading = [
    showCount(failures.length, "failure", "failures"),
    ...(inCleanup ? [`${showNumber(inCleanup)} in cleanup`] : []),
    ...(handled ? [`${showNumber(handled)} handled`] : []),
  ].join(", ");
  return [element("h3", "", heading), ...cards];
}

/** @typedef {{at: Moment, text: string, site: ?Site, nanos?: number, calls?: Site[]}} Happening */

/** @type {(row: Row) => Happening[]} */
function marksOf(row) {
  return [
    ...cancellationsOf(row).map(({ at, cause, site }) => ({ at, text: `▼ ${cause}`, site })),
    ...row.failures.map(({ at, panic, inDefer, lines, fate }) => {
      const what = (panic ? "panic" : "failure") + (inDefer ? " in defer!" : "");
      return { at, text: fate === "passed up" ? `◇ ${what} passed up` : `◆ ${what}`, site: lines[0] };
    }),
  ];
}

/** @type {(lens: Lens, row: Row, spans: Span[]) => HTMLElement[]} */
function eventList(lens, row, spans) {
  const { life } = row;
  /** @type {Happening[]} */
  const events = [
    ...spans.map((span) => ({ at: span.from, text: showSpan(span), site: span.site, nanos: lengthOf(span), calls: span.calls })),
    ...marksOf(row),
    { at: life.to, text: `${GLYPHS[life.outcome]} ${life.outcome}`, site: null },
  ].sort((a, b) => a.at.step - b.at.step);
  const label = lens.labeller(events.map(({ at }) => at));
  return paged(element("ol", "events"), events, FIRST_ITEMS, ({ at, text, site, nanos, calls = [] }) => {
    const length = nanos ? element("span", "took", showTime(nanos)) : null;
    return element("li", "", element("span", "faint", label(at)), element("span", "", text), length, place(site), ...callLines(calls));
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
  return [element("p", "", showSpan(span)), element("p", "faint", length, place(span.site)), ...callLines(span.calls)];
}

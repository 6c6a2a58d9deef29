// The recording, as html.rs writes it and as the page uses it.

/**
 * A word, a site and a chain are indices into `words`, `sites` and `chains`. A moment is two numbers: nanoseconds, then step.
 * @typedef {[nanos: number, step: number, cause: number, site: ?number]} RawClosing
 * @typedef {[name: number, site: number, nanos: number, step: number, endNanos: number, endStep: number,
 *   outcome: number, closings: RawClosing[]]} RawLife
 * @typedef {[nanos: number, step: number, messages: number[], lines: number[], process: ?number, panic: boolean,
 *   fate: number, ended: ?number, became: number[], inDefer: boolean, reported: boolean]} RawFailure
 * @typedef {[nanos: number, step: number, activity: number, site: ?number, cleaning: number, chain: number]} RawSpan
 * @typedef {object} Data
 * @property {boolean} virtualClock
 * @property {[nanos: number, step: number]} taken
 * @property {boolean} wasStopped
 * @property {?string} dropped
 * @property {[life: RawLife, parent: ?number, caller: ?number, lane: number, failures: RawFailure[],
 *   item: ?number, kind: number][]} scopes
 * @property {[life: RawLife, scope: number, role: number, cut: number, spans: RawSpan[]][]} processes
 * @property {string[]} words
 * @property {[what: string, file: string, line: number][]} sites
 * @property {number[][]} chains the sites of the calls that a wait is inside, innermost first
 */

/**
 * @typedef {{nanos: number, step: number}} Moment
 * @typedef {{what: string, place: string}} Site
 * @typedef {"done" | "failed" | "cancelled" | "timed out" | "open"} Outcome
 * @typedef {{at: Moment, cause: string, site: ?Site}} Closing
 * @typedef {{name: string, site: Site, from: Moment, to: Moment, outcome: Outcome, closings: Closing[]}} Life
 * @typedef {"final" | "pending" | "reported" | "handled" | "passed up"} Fate
 * @typedef {{at: Moment, message: string, sources: string[], lines: Site[], panic: boolean, row: Row, fate: Fate,
 *   ended: ?Row, became: string[], inDefer: boolean, reported: boolean}} Failure
 * @typedef {{life: Life, role: string, cut: boolean, rawSpans: RawSpan[], spans: ?Span[]}} Process
 * @typedef {"queued" | "not recorded" | "running" | "waiting" | "waiting for a child scope"
 *   | "waiting for a thread" | "running on a thread"} Activity
 * @typedef {{from: Moment, to: Moment, activity: Activity, site: ?Site, cleaning: boolean, calls: Site[]}} Span
 */

/**
 * A line of the page: a scope together with its entry process, or any other process.
 * @typedef {object} Row
 * @property {Life} life
 * @property {boolean} isScope
 * @property {?Process} process
 * @property {?Row} parent
 * @property {?Row} caller the row of the process that waited for this scope
 * @property {string} kind of a scope: "child", "launch", "parallel", "Scope" or "reports"
 * @property {?number} item its index among the items of its primitive
 * @property {Row[]} children
 * @property {Failure[]} failures
 * @property {number} depth
 * @property {number} size how many rows are below it
 * @property {number} failuresBelow
 * @property {boolean} folded
 */

/**
 * @typedef {object} Run
 * @property {Data} data
 * @property {Site[]} sites
 * @property {Site[][]} chains
 * @property {Moment} from
 * @property {Moment} to
 * @property {Row[]} rows depth first
 * @property {Failure[]} failures each once: those that ended the run first, and those that were handled last
 */

/** @type {(data: Data) => Run} */
function readRun(data) {
  const { words } = data;
  const sites = data.sites.map(([what, file, line]) => ({ what, place: `${file}:${line}` }));
  const chains = data.chains.map((calls) => calls.map((site) => sites[site]));

  /** @type {(raw: RawLife) => Life} */
  const readLife = ([name, site, nanos, step, endNanos, endStep, outcome, closings]) => ({
    name: words[name],
    site: sites[site],
    from: { nanos, step },
    to: { nanos: endNanos, step: endStep },
    outcome: /** @type {Outcome} */ (words[outcome]),
    closings: closings.map(([nanos, step, cause, site]) => ({
      at: { nanos, step },
      cause: words[cause],
      site: site === null ? null : sites[site],
    })),
  });

  /** @type {Row[]} */
  const scopeRows = [];
  for (const [life, parent, , , , item, kind] of data.scopes) {
    const row = addRow(readLife(life), true, parent === null ? null : scopeRows[parent]);
    scopeRows.push(Object.assign(row, { item, kind: words[kind] }));
  }
  const processRows = data.processes.map(([rawLife, scope, role, cut, rawSpans]) => {
    const life = readLife(rawLife);
    const owner = scopeRows[scope];
    const row = words[role] === "entry" && !owner.process ? owner : addRow(life, false, owner);
    row.process = { life, role: words[role], cut: Boolean(cut), rawSpans, spans: null };
    return row;
  });

  /** @type {Failure[]} */
  const failures = [];
  data.scopes.forEach(([, , caller, , rawFailures], index) => {
    const scope = scopeRows[index];
    scope.caller = caller === null ? null : processRows[caller];
    for (const [nanos, step, messages, lines, process, panic, fate, ended, became, inDefer, reported] of rawFailures) {
      const row = process === null ? scope : processRows[process];
      const [message, ...sources] = messages.map((word) => words[word]);
      const failure = {
        at: { nanos, step },
        message,
        sources,
        lines: lines.map((site) => sites[site]),
        panic,
        row,
        fate: /** @type {Fate} */ (words[fate]),
        ended: ended === null ? null : scopeRows[ended],
        became: became.map((word) => words[word]),
        inDefer,
        reported,
      };
      if (failure.fate !== "passed up") failures.push(failure);
      row.failures.push(failure);
      if (row !== scope) scope.failures.push(failure);
    }
    scope.failures.sort((a, b) => a.at.step - b.at.step);
  });
  /** @type {(failure: Failure) => number} */
  const rank = ({ fate, ended }) => (ended && !ended.parent ? 0 : fate === "handled" ? 2 : 1);
  failures.sort((a, b) => rank(a) - rank(b) || a.at.step - b.at.step);

  const roots = scopeRows.filter((row) => !row.parent);
  const to = { nanos: data.taken[0], step: data.taken[1] };
  const rows = depthFirst(roots);
  for (const { row } of failures) if (row.parent) row.parent.failuresBelow += 1;
  for (const row of rows.toReversed()) {
    if (!row.parent) continue;
    row.parent.size += row.size + 1;
    row.parent.failuresBelow += row.failuresBelow;
  }
  return { data, sites, chains, from: { nanos: 0, step: 0 }, to, rows, failures };
}

/** @type {(life: Life, isScope: boolean, parent: ?Row) => Row} */
function addRow(life, isScope, parent) {
  /** @type {Row} */
  const row = {
    life,
    isScope,
    parent,
    kind: "",
    item: null,
    process: null,
    caller: null,
    children: [],
    failures: [],
    depth: parent ? parent.depth + 1 : 0,
    size: 0,
    failuresBelow: 0,
    folded: false,
  };
  parent?.children.push(row);
  return row;
}

/** Lists what is open above what has ended, and each in the order it began. @type {(roots: Row[]) => Row[]} */
function depthFirst(roots) {
  const rows = [];
  /** @type {(a: Row, b: Row) => number} */
  const order = (a, b) => Number(isOpen(b)) - Number(isOpen(a)) || a.life.from.step - b.life.from.step;
  const stack = roots.toSorted(order).reverse();
  for (let row; (row = stack.pop()); ) {
    rows.push(row);
    row.children.sort(order);
    for (const child of row.children.toReversed()) stack.push(child);
  }
  return rows;
}

/** @type {(row: Row) => boolean} */
function isOpen(row) {
  return row.life.outcome === "open";
}

/** @type {(stretch: {from: Moment, to: Moment}) => number} */
function lengthOf({ from, to }) {
  return to.nanos - from.nanos;
}

/** @type {(span: Pick<Span, "activity">) => boolean} */
function isWork({ activity }) {
  return activity === "running" || activity === "running on a thread";
}

/**
 * Returns the spans that cover a process's whole life, decoding them on first use.
 * @type {(run: Run, process: Process) => Span[]}
 */
function spansOf(run, process) {
  if (process.spans) return process.spans;
  const { from, to } = process.life;
  /** @type {Span[]} */
  const spans = [{ from, to, activity: process.cut ? "not recorded" : "queued", site: null, cleaning: false, calls: [] }];
  for (const [nanos, step, activity, site, cleaning, chain] of process.rawSpans) {
    const from = { nanos, step };
    spans[spans.length - 1].to = from;
    spans.push({
      from,
      to,
      activity: /** @type {Activity} */ (run.data.words[activity]),
      site: site === null ? null : run.sites[site],
      cleaning: Boolean(cleaning),
      calls: run.chains[chain],
    });
  }
  return (process.spans = spans);
}

/**
 * Returns what a row's process is doing now, unless it has ended or waits for a child scope.
 * @type {(run: Run, row: Row) => ?Span}
 */
function ownSpan(run, { process }) {
  const span = process?.life.outcome === "open" ? spansOf(run, process).at(-1) : null;
  return span && span.activity !== "waiting for a child scope" ? span : null;
}

/** @type {(row: Row) => boolean} */
function isDaemon(row) {
  return row.process?.role === "daemon";
}

/**
 * Returns the open rows of `rows`, which are a subtree or the whole run, with the likeliest to be stuck first: leaves
 * in cleanup, other leaves, the work of daemons, and last the rows with open work below them. Ties go to the oldest.
 * @type {(run: Run, rows: Row[]) => Row[]}
 */
function openRows(run, rows) {
  /** @type {Set<?Row>} */
  const ofDaemons = new Set();
  /** @type {Map<Row, number>} */
  const ranks = new Map();
  for (const row of rows.filter((row) => isOpen(row) && row.kind !== "Scope")) {
    if (isDaemon(row) || ofDaemons.has(row.parent) || ofDaemons.has(row.caller)) ofDaemons.add(row);
    const span = ownSpan(run, row);
    const hasWorkBelow = row.children.some((child) => isOpen(child) && !isDaemon(child) && !isDaemon(child.caller ?? child));
    if (!span) ranks.set(row, 4);
    else if (span.cleaning) ranks.set(row, 0);
    else if (ofDaemons.has(row)) ranks.set(row, 2);
    else ranks.set(row, hasWorkBelow ? 3 : 1);
  }
  const ranked = [...ranks].sort(([a, aRank], [b, bRank]) => aRank - bRank || a.life.from.step - b.life.from.step);
  return ranked.map(([row]) => row);
}

/**
 * Returns the cancellations of a row's scope and process, in order. One that reached both is listed once.
 * A row that had failed by itself was not cancelled by a failure.
 * @type {(row: Row) => Closing[]}
 */
function cancellationsOf(row) {
  const all = [...row.life.closings, ...(row.process?.life.closings ?? [])];
  const own = row.failures.find((failure) => failure.row === row);
  return all
    .filter(({ cause }, index) => all.findIndex((c) => c.cause === cause) === index)
    .filter(({ cause, at }) => !(cause === "cancelled by a failure" && own && own.at.step < at.step))
    .sort((a, b) => a.at.step - b.at.step);
}

// The recording, as html.rs writes it and as the page uses it.

/**
 * A word is an index into `words`, and a site one into `sites`. A moment is two numbers: nanoseconds, then step.
 * @typedef {[nanos: number, step: number, cause: number, site: ?number]} RawClosing
 * @typedef {[name: number, site: number, nanos: number, step: number, endNanos: number, endStep: number,
 *   outcome: number, closings: RawClosing[]]} RawLife
 * @typedef {[nanos: number, step: number, messages: number[], lines: number[], process: ?number, panic: boolean,
 *   fate: number, ended: ?number]} RawFailure
 * @typedef {[nanos: number, step: number, activity: number, site: ?number, cleaning: number]} RawSpan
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
 */

/**
 * @typedef {{nanos: number, step: number}} Moment
 * @typedef {{what: string, place: string}} Site
 * @typedef {"done" | "failed" | "cancelled" | "timed out" | "open"} Outcome
 * @typedef {{at: Moment, cause: string, site: ?Site}} Closing
 * @typedef {{name: string, site: Site, from: Moment, to: Moment, outcome: Outcome, closings: Closing[]}} Life
 * @typedef {"final" | "pending" | "reported" | "handled" | "passed up"} Fate
 * @typedef {{at: Moment, message: string, sources: string[], lines: Site[], panic: boolean, row: Row, fate: Fate,
 *   ended: ?Row}} Failure
 * @typedef {{life: Life, role: string, cut: boolean, rawSpans: RawSpan[], spans: ?Span[]}} Process
 * @typedef {"queued" | "not recorded" | "running" | "waiting" | "waiting for a child scope"
 *   | "waiting for a thread" | "running on a thread"} Activity
 * @typedef {{from: Moment, to: Moment, activity: Activity, site: ?Site, cleaning: boolean}} Span
 */

/**
 * A line of the page: a scope together with its entry process, or any other process.
 * @typedef {object} Row
 * @property {Life} life
 * @property {boolean} isScope
 * @property {?Process} process
 * @property {?Row} parent
 * @property {?Row} caller the row of the process that waited for this scope
 * @property {string} kind of a scope: "child", "launch", "parallel" or "Scope"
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
 * @property {Moment} from
 * @property {Moment} to
 * @property {Row[]} rows depth first
 * @property {Failure[]} failures each once: those that ended the run first, and those that were handled last
 */

/** @type {(data: Data) => Run} */
function readRun(data) {
  const { words } = data;
  const sites = data.sites.map(([what, file, line]) => ({ what, place: `${file}:${line}` }));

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
    for (const [nanos, step, messages, lines, process, panic, fate, ended] of rawFailures) {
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
  return { data, sites, from: { nanos: 0, step: 0 }, to, rows, failures };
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
  const spans = [{ from, to, activity: process.cut ? "not recorded" : "queued", site: null, cleaning: false }];
  for (const [nanos, step, activity, site, cleaning] of process.rawSpans) {
    const from = { nanos, step };
    spans[spans.length - 1].to = from;
    spans.push({
      from,
      to,
      activity: /** @type {Activity} */ (run.data.words[activity]),
      site: site === null ? null : run.sites[site],
      cleaning: Boolean(cleaning),
    });
  }
  return (process.spans = spans);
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

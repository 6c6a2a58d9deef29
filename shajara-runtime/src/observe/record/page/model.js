// The recording, as html.rs writes it and as the page uses it.

/**
 * A word is an index into `words`, and a site one into `sites`. A moment is two numbers: nanoseconds, then step.
 * @typedef {[nanos: number, step: number, cause: number, site: ?number]} RawClosing
 * @typedef {[name: number, site: number, nanos: number, step: number, endNanos: number, endStep: number,
 *   outcome: number, closings: RawClosing[]]} RawLife
 * @typedef {[nanos: number, step: number, message: number, site: number, process: ?number, panic: boolean]} RawFailure
 * @typedef {[nanos: number, step: number, activity: number, site: ?number, cleaning: number]} RawSpan
 * @typedef {object} Data
 * @property {boolean} virtualClock
 * @property {[nanos: number, step: number]} taken
 * @property {?string} dropped
 * @property {[life: RawLife, parent: ?number, caller: ?number, lane: number, failures: RawFailure[]][]} scopes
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
 * @typedef {{at: Moment, message: string, site: Site, panic: boolean, row: Row}} Failure
 * @typedef {{life: Life, role: string, cut: boolean, rawSpans: RawSpan[], spans: ?Span[]}} Process
 * @typedef {"queued" | "not recorded" | "running" | "waiting" | "waiting for a child scope"} Activity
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
 * @property {number} lane the tree that ran it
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
 * @property {Failure[]} failures in the order they happened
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
  for (const [life, parent, , lane] of data.scopes) {
    scopeRows.push(addRow(readLife(life), true, parent === null ? null : scopeRows[parent], lane));
  }
  const processRows = data.processes.map(([rawLife, scope, role, cut, rawSpans]) => {
    const life = readLife(rawLife);
    const owner = scopeRows[scope];
    const row = words[role] === "entry" && !owner.process ? owner : addRow(life, false, owner, owner.lane);
    row.process = { life, role: words[role], cut: Boolean(cut), rawSpans, spans: null };
    return row;
  });

  /** @type {Failure[]} */
  const failures = [];
  data.scopes.forEach(([, , caller, , rawFailures], index) => {
    const scope = scopeRows[index];
    scope.caller = caller === null ? null : processRows[caller];
    for (const [nanos, step, message, site, process, panic] of rawFailures) {
      const row = process === null ? scope : processRows[process];
      const failure = { at: { nanos, step }, message: words[message], site: sites[site], panic, row };
      failures.push(failure);
      row.failures.push(failure);
      if (row !== scope) scope.failures.push(failure);
    }
  });
  failures.sort((a, b) => a.at.step - b.at.step);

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

/** @type {(life: Life, isScope: boolean, parent: ?Row, lane: number) => Row} */
function addRow(life, isScope, parent, lane) {
  /** @type {Row} */
  const row = {
    life,
    isScope,
    parent,
    lane,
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

/** @type {(roots: Row[]) => Row[]} */
function depthFirst(roots) {
  const rows = [];
  const stack = roots.toReversed();
  for (let row; (row = stack.pop()); ) {
    rows.push(row);
    row.children.sort((a, b) => a.life.from.step - b.life.from.step);
    for (const child of row.children.toReversed()) stack.push(child);
  }
  return rows;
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
 * @type {(row: Row) => Closing[]}
 */
function cancellationsOf(row) {
  const all = [...row.life.closings, ...(row.process?.life.closings ?? [])];
  return all
    .filter(({ cause }, index) => cause !== "work finished" && all.findIndex((c) => c.cause === cause) === index)
    .sort((a, b) => a.at.step - b.at.step);
}

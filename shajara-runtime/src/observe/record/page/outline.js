// The tree: which rows are listed, after folding and search, and how a row is rendered.

/** Deeper rows show their depth as a number. */
const MAX_INDENT = 8;
const INDENT = 14;

class Outline {
  /** @type {Row[]} the rows that are listed, from top to bottom */
  listed = [];
  /** @type {?Set<Row>} the rows that the search found, from top to bottom */
  found = null;
  /** @type {?Set<Row>} those rows, their ancestors, and what is inside those that the text matched */
  #kept = null;
  /** @type {Row[]} the rows that were folded before the search */
  #foldedBefore = [];

  /** @param {Run} run */
  constructor(run) {
    this.run = run;
    this.#list();
  }

  /** @type {(rows: Iterable<Row>, folded: boolean) => void} */
  fold(rows, folded) {
    for (const row of rows) row.folded = folded && row.size > 0;
    this.#list();
  }

  /**
   * Lists only the rows that mention `text` and ended with `outcome`, under their ancestors. With neither, the
   * rows are folded as they were before.
   * @type {(text: string, outcome: ?Outcome) => void}
   */
  search(text, outcome) {
    if (!this.found) this.#foldedBefore = this.run.rows.filter((row) => row.folded);
    else if (!text && !outcome) for (const row of this.#foldedBefore) row.folded = true;
    this.found = this.#kept = null;
    if (text || outcome) {
      const mentions = mentioning(this.run, text.toLowerCase());
      const matches = this.run.rows.filter((row) => (!outcome || row.life.outcome === outcome) && mentions(row));
      this.found = new Set(matches);
      this.#kept = new Set();
      for (const match of matches) {
        if (match.parent) match.parent.folded = false;
        for (let row = /** @type {?Row} */ (match); row && !this.#kept.has(row); row = row.parent) {
          this.#kept.add(row);
          row.folded &&= row === match;
        }
      }
      const { rows } = this.run;
      for (let index = 0, last = -1; text && index < rows.length; index++) {
        if (index <= last) this.#kept.add(rows[index]);
        else if (this.found.has(rows[index])) last = index + rows[index].size;
      }
    }
    this.#list();
  }

  /** @type {(row: Row) => boolean} */
  isFilteredOut(row) {
    return this.#kept !== null && !this.#kept.has(row);
  }

  /** @type {(row: Row) => void} */
  reveal(row) {
    const folded = [];
    for (let above = row.parent; above; above = above.parent) if (above.folded) folded.push(above);
    if (folded.length) this.fold(folded, false);
  }

  /** @type {() => void} */
  #list() {
    const { rows } = this.run;
    this.listed = [];
    for (let index = 0; index < rows.length; index++) {
      const row = rows[index];
      if (!this.isFilteredOut(row)) this.listed.push(row);
      if (row.folded) index += row.size;
    }
  }

  /** @type {(row: Row, isSelected: boolean) => HTMLElement} */
  draw(row, isSelected) {
    const indent = element("span", "indent", row.depth > MAX_INDENT ? `depth ${showNumber(row.depth)}` : null);
    indent.style.width = `${INDENT * Math.min(row.depth, MAX_INDENT)}px`;
    const name = element("span", "name", showName(row.life));
    name.title = visible(row.life.name);
    const node = element(
      "div",
      row.isScope ? "row scope" : "row",
      indent,
      element("span", "twist"),
      glyph(row.life.outcome),
      name,
      row.item === null ? null : element("span", "item", `[${row.item}]`),
      element("span", "tags", ...tagsOf(row)),
      element("span", "took", showLength(row.life)),
    );
    node.classList.toggle("context", this.found !== null && !this.found.has(row));
    node.role = "treeitem";
    node.ariaLevel = String(row.depth + 1);
    node.ariaLabel = `${showRow(row)}, ${row.life.outcome}`;
    node.ariaSelected = String(isSelected);
    if (isSelected) node.id = "selected";
    if (row.size > 0) node.ariaExpanded = String(!row.folded);
    return node;
  }
}

/** @type {(row: Row) => HTMLElement[]} */
function tagsOf(row) {
  const tags = [
    !row.isScope && row.process?.role,
    row.parent && row.kind !== "child" && row.parent.kind !== "Scope" && row.kind,
    row.folded && `+${showNumber(row.size)}`,
  ].flatMap((text) => (text ? [element("span", "tag", text)] : []));
  if (row.folded && row.failuresBelow > 0) {
    const tag = element("span", "tag", `${GLYPHS.failed} ${showNumber(row.failuresBelow)}`);
    tag.dataset.outcome = "failed";
    tags.push(tag);
  }
  return tags;
}

/** @type {(run: Run, text: string) => (row: Row) => boolean} */
function mentioning(run, text) {
  /** @type {(words: string) => boolean} */
  const has = (words) => words.toLowerCase().includes(text);
  const sites = new Set(run.sites.filter((site) => has(site.what) || has(site.place)));
  const isInChain = run.chains.map((calls) => calls.some((call) => sites.has(call)));
  /** @type {(failure: Failure) => boolean} */
  const isInFailure = ({ message, sources, became, lines }) =>
    [message, ...sources, ...became].some(has) || lines.some((it) => sites.has(it));
  return (row) =>
    has(row.life.name) ||
    has(showRow(row)) ||
    sites.has(row.life.site) ||
    row.failures.some((failure) => failure.row === row && failure.fate !== "passed up" && isInFailure(failure)) ||
    (row.process?.rawSpans ?? []).some(([, , , site, , chain]) => isInChain[chain] || (site !== null && sites.has(run.sites[site])));
}

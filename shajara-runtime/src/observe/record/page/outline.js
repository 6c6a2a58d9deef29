// The tree: which rows are listed, after folding and search, and how a row is rendered.

/** Deeper rows show their depth as a number. */
const MAX_INDENT = 8;

class Outline {
  /** @type {Row[]} the rows that are listed, from top to bottom */
  listed = [];
  /** @type {?Set<Row>} the rows that the search found, from top to bottom */
  found = null;
  /** @type {?Set<Row>} those rows and their ancestors */
  #kept = null;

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
   * Lists only the rows that mention `text` and ended with `outcome`, under their ancestors.
   * @type {(text: string, outcome: ?Outcome) => void}
   */
  search(text, outcome) {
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
    indent.style.width = `${14 * Math.min(row.depth, MAX_INDENT)}px`;
    const name = element("span", "name", showName(row.life));
    name.title = row.life.name;
    const node = element(
      "div",
      row.isScope ? "row scope" : "row",
      indent,
      element("span", "twist"),
      glyph(row.life.outcome),
      name,
      ...tagsOf(row),
      element("span", "took", showLength(row.life)),
    );
    node.classList.toggle("context", this.found !== null && !this.found.has(row));
    node.role = "treeitem";
    node.ariaLevel = String(row.depth + 1);
    node.ariaLabel = `${row.life.name}, ${row.life.outcome}`;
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
    row.parent && row.parent.lane !== row.lane && "parallel",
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
  return (row) =>
    has(row.life.name) ||
    sites.has(row.life.site) ||
    row.failures.some((failure) => failure.row === row && (has(failure.message) || sites.has(failure.site))) ||
    (row.process?.rawSpans ?? []).some(([, , , site]) => site !== null && sites.has(run.sites[site]));
}

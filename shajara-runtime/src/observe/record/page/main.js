// Wires the outline, timeline and panel to the page's controls.

const run = readRun(JSON.parse(byId("data").textContent));
byId("data").remove();
const outline = new Outline(run);
const lens = new Lens(run);

const scroller = byId("scroller");
const tooltip = byId("tooltip");
const canvas = /** @type {HTMLCanvasElement} */ (byId("timeline"));
const searchBox = /** @type {HTMLInputElement} */ (byId("search"));

/** @type {?Row} */
let selected = null;
/** @type {?Outcome} */
let onlyOutcome = null;
/** Where the tree was scrolled to, and what was selected, when the search began. */
let beforeSearch = { top: 0, selected: /** @type {?Row} */ (null) };

/** Draws the visible rows. @type {() => void} */
function render() {
  const height = scroller.clientHeight;
  byId("extent").style.height = `${RULER_HEIGHT + outline.listed.length * ROW_HEIGHT}px`;
  byId("viewport").style.height = `${height}px`;

  const first = Math.max(0, Math.floor(scroller.scrollTop / ROW_HEIGHT));
  const rows = outline.listed.slice(first, first + Math.ceil(height / ROW_HEIGHT));
  const top = RULER_HEIGHT + first * ROW_HEIGHT - scroller.scrollTop;
  byId("rows").style.top = `${top}px`;
  showRows(rows.map((row) => outline.draw(row, row === selected)));

  lens.width = canvas.clientWidth;
  drawTimeline(canvas, lens, rows, top, selected);
  const ends = [lens.start, lens.start + lens.length];
  byId("range").textContent = ends.map((value) => lens.label(value, lens.length / 100)).join(" – ");
  tooltip.hidden = true;
}

/**
 * Leaves the elements in place if none has changed. The event of a scroll comes a frame after the drawing that
 * caused it, and by then a pointer or a screen reader may be using one.
 * @type {(drawn: HTMLElement[]) => void}
 */
function showRows(drawn) {
  const shown = byId("rows").children;
  const isSame = drawn.length === shown.length && drawn.every((node, index) => node.isEqualNode(shown[index]));
  if (!isSame) byId("rows").replaceChildren(...drawn);
}

/** @type {() => void} */
function drawPanel() {
  const panel = byId("details");
  if (panel.contains(document.activeElement)) scroller.focus();
  panel.replaceChildren(...(selected ? detailsOf(lens, selected, select) : overview(lens, select)));
  panel.scrollTop = 0;
}

/** @type {(row: ?Row) => void} */
function select(row) {
  selected = row;
  drawPanel();
  if (row) {
    if (outline.isFilteredOut(row)) search("", null);
    outline.reveal(row);
    render();
    const top = outline.listed.indexOf(row) * ROW_HEIGHT;
    const least = top + ROW_HEIGHT + RULER_HEIGHT - scroller.clientHeight;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, least), top);
  }
  render();
}

/** @type {(text: string, outcome: ?Outcome) => void} */
function search(text, outcome) {
  const wasSearching = outline.found !== null;
  if (!wasSearching) beforeSearch = { top: scroller.scrollTop, selected };
  const offset = selected ? outline.listed.indexOf(selected) * ROW_HEIGHT - scroller.scrollTop : 0;
  searchBox.value = text;
  onlyOutcome = outcome;
  outline.search(text.trim(), outcome);
  byId("found").textContent = outline.found ? showCount(outline.found.size, "match", "matches") : "";
  for (const button of byId("outcomes").querySelectorAll("button")) {
    button.ariaPressed = String(button.value === outcome);
  }
  if (outline.found) scroller.scrollTop = 0;
  else if (wasSearching) {
    // A row that was chosen during the search stays where it is on the screen.
    const chosen = selected === beforeSearch.selected ? null : selected;
    if (chosen) outline.reveal(chosen);
    render();
    const onScreen = Math.max(0, Math.min(offset, scroller.clientHeight - RULER_HEIGHT - ROW_HEIGHT));
    scroller.scrollTop = chosen ? outline.listed.indexOf(chosen) * ROW_HEIGHT - onScreen : beforeSearch.top;
  }
}

/** Sets the width of the column of names. @type {(pixels: number) => void} */
function setTreeWidth(pixels) {
  const width = Math.max(160, Math.min(pixels, scroller.clientWidth - 120));
  document.documentElement.style.setProperty("--tree", `${width}px`);
}

/** @type {(rows: Row[], by: number) => void} */
function step(rows, by) {
  const index = selected ? rows.indexOf(selected) : -1;
  const row = rows[Math.min(Math.max(index < 0 && Math.abs(by) === 1 ? 0 : index + by, 0), rows.length - 1)];
  if (row) select(row);
}

/** @type {(axis: keyof Moment) => void} */
function setAxis(axis) {
  lens.axis = axis;
  lens.fit(run);
  byId("by-time").ariaPressed = String(axis === "nanos");
  byId("by-order").ariaPressed = String(axis === "step");
  drawPanel();
}

/** @type {(event: MouseEvent) => Row | undefined} */
function rowAt(event) {
  const y = event.clientY - scroller.getBoundingClientRect().top - RULER_HEIGHT;
  return y < 0 ? undefined : outline.listed[Math.floor((y + scroller.scrollTop) / ROW_HEIGHT)];
}

/** @type {() => void} */
function drawHeader() {
  const { data, rows } = run;
  const roots = rows.filter((row) => !row.parent);
  const name = roots.length > 1 ? "The whole program" : roots[0] ? showName(roots[0].life) : "Nothing was recorded";
  document.title = `${name} · shajara`;
  byId("title").textContent = name;
  byId("summary").textContent = [
    showCount(data.scopes.length, "scope", "scopes"),
    showCount(data.processes.length, "process", "processes"),
    `${run.to.nanos ? showLength(run) : "no time"} on the ${data.virtualClock ? "virtual" : "real"} clock`,
  ].join(" · ");
  byId("dropped").hidden = data.dropped === null;
  byId("dropped").textContent = `Part of this run was ${data.dropped}.`;

  for (const outcome of /** @type {Outcome[]} */ (Object.keys(GLYPHS))) {
    const count = rows.filter((row) => row.life.outcome === outcome).length;
    if (count === 0) continue;
    const button = element("button", "", glyph(outcome), `${showNumber(count)} ${outcome}`);
    button.setAttribute("value", outcome);
    button.ariaPressed = "false";
    button.onclick = rendering(() => search(searchBox.value, onlyOutcome === outcome ? null : outcome));
    byId("outcomes").append(button);
  }
}

/** @type {(change: () => void) => () => void} */
function rendering(change) {
  return () => {
    change();
    render();
  };
}

/** @type {Record<string, () => void>} */
const BUTTONS = {
  fold: () => outline.fold(run.rows.filter((row) => row.parent), true),
  unfold: () => outline.fold(run.rows, false),
  "by-time": () => setAxis("nanos"),
  "by-order": () => setAxis("step"),
  "zoom-in": () => lens.zoom(2),
  "zoom-out": () => lens.zoom(1 / 2),
  fit: () => lens.fit(run),
};
for (const [id, change] of Object.entries(BUTTONS)) byId(id).onclick = rendering(change);

/** @type {Record<string, () => void>} */
const KEYS = {
  ArrowDown: () => step(outline.listed, 1),
  ArrowUp: () => step(outline.listed, -1),
  Home: () => step(outline.listed, -Infinity),
  End: () => step(outline.listed, Infinity),
  ArrowRight: () => selected && outline.fold([selected], false),
  ArrowLeft: () => {
    if (selected?.size && !selected.folded) outline.fold([selected], true);
    else if (selected?.parent) select(selected.parent);
  },
  "+": BUTTONS["zoom-in"],
  "=": BUTTONS["zoom-in"],
  "-": BUTTONS["zoom-out"],
  0: BUTTONS.fit,
  "/": () => searchBox.select(),
  "Shift+ArrowLeft": () => lens.pan(-lens.width / 5),
  "Shift+ArrowRight": () => lens.pan(lens.width / 5),
  Enter: () => selected && lens.fit(selected.life),
  "[": () => setTreeWidth(byId("rows").offsetWidth - 40),
  "]": () => setTreeWidth(byId("rows").offsetWidth + 40),
  Escape: () => (selected ? select(null) : search("", null)),
};
document.onkeydown = (event) => {
  const isOurs = event.target !== searchBox && !event.ctrlKey && !event.metaKey && !event.altKey;
  const key = event.shiftKey && event.key.startsWith("Arrow") ? `Shift+${event.key}` : event.key;
  const pressesButton = key === "Enter" && event.target instanceof HTMLButtonElement;
  const isMove = /^(Arrow|Home|End)/.test(key);
  const scrollsPanel = isMove && byId("details").contains(document.activeElement);
  if (!isOurs || pressesButton || scrollsPanel || !Object.hasOwn(KEYS, key)) return;
  event.preventDefault();
  // Enter is for the row from now on, and not for the last button that was pressed.
  if (isMove) scroller.focus();
  rendering(KEYS[key])();
};

searchBox.oninput = rendering(() => search(searchBox.value, onlyOutcome));
searchBox.onkeydown = (event) => {
  if (event.key === "Enter" && outline.found) step([...outline.found], event.shiftKey ? -1 : 1);
  if (event.key === "Escape") {
    event.preventDefault();
    scroller.focus();
  }
};

const divider = byId("divider");
divider.onpointerdown = (event) => divider.setPointerCapture(event.pointerId);
divider.onpointermove = (event) => {
  if (divider.hasPointerCapture(event.pointerId)) rendering(() => setTreeWidth(event.clientX))();
};

/** How far the pointer has moved on the timeline since it was pressed. A drag does not count as a click. */
let dragged = 0;
let lastX = 0;
canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  dragged = 0;
  lastX = event.clientX;
};
canvas.onpointermove = (event) => {
  if (canvas.hasPointerCapture(event.pointerId)) {
    dragged += Math.abs(lastX - event.clientX);
    lens.pan(lastX - event.clientX);
    lastX = event.clientX;
    return render();
  }
  const row = rowAt(event);
  tooltip.replaceChildren(...(row ? tooltipOf(lens, row, event.offsetX) : []));
  tooltip.hidden = !tooltip.firstChild;
  tooltip.style.left = `${Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 8)}px`;
  tooltip.style.top = `${Math.min(event.clientY + 16, innerHeight - tooltip.offsetHeight - 8)}px`;
};
canvas.onpointerleave = () => (tooltip.hidden = true);
canvas.onwheel = (event) => {
  if (event.ctrlKey || event.metaKey) lens.zoom(2 ** (-event.deltaY / 150), event.offsetX);
  else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) lens.pan(event.deltaX || event.deltaY);
  else return;
  event.preventDefault();
  render();
};

byId("viewport").onclick = (event) => {
  if (event.target === canvas && dragged > 4) return;
  const row = rowAt(event) ?? null;
  if (row && event.target instanceof Element && event.target.matches("[aria-expanded] .twist")) {
    outline.fold([row], !row.folded);
    return render();
  }
  if (row && event.detail === 2) lens.fit(row.life);
  select(row);
};

document.body.style.setProperty("--row", `${ROW_HEIGHT}px`);
document.body.style.setProperty("--ruler", `${RULER_HEIGHT}px`);
scroller.setAttribute("aria-activedescendant", "selected");
scroller.onscroll = render;
new ResizeObserver(render).observe(scroller);
matchMedia("(prefers-color-scheme: dark)").onchange = rendering(() => drawLegend(byId("legend")));

const deepest = run.rows.reduce((most, row) => Math.max(most, row.depth), 0);
const roomForNames = Math.min(260 + INDENT * Math.min(deepest, MAX_INDENT), 0.45 * scroller.clientWidth);
setTreeWidth(Math.max(byId("rows").offsetWidth, roomForNames));
drawHeader();
drawLegend(byId("legend"));
setAxis(run.to.nanos > 0 ? "nanos" : "step");
render();

// The timeline: the part of the run that is in view, and its drawing. Shape tells things apart, as well as colour.

const ROW_HEIGHT = 22;
const RULER_HEIGHT = 26;
const LEFT_MARGIN = 14;
const RIGHT_MARGIN = 30;
const FONT = '11px system-ui, "Liberation Sans", sans-serif';

/** The stretch of one axis that fills the timeline's width. */
class Lens {
  /** @type {keyof Moment} */
  axis = "nanos";
  start = 0;
  length = 1;
  width = 1;

  /** @param {Run} run */
  constructor(run) {
    this.run = run;
  }

  /** @type {(value: number) => number} */
  x(value) {
    return LEFT_MARGIN + ((value - this.start) / this.length) * this.#room();
  }

  /**
   * Returns the x of `moment`, clamped to just outside the view, since a canvas loses precision with distance.
   * @type {(moment: Moment) => number}
   */
  xOf(moment) {
    return Math.round(Math.min(Math.max(this.x(moment[this.axis]), -20), this.width + 20));
  }

  /** @type {(stretch: {from: Moment, to: Moment}) => void} */
  fit({ from, to }) {
    this.#show(from[this.axis], to[this.axis] - from[this.axis]);
  }

  /** @type {(factor: number, x?: number) => void} */
  zoom(factor, x = this.width / 2) {
    const share = (x - LEFT_MARGIN) / this.#room();
    const length = this.#clamp(this.length / factor);
    this.#show(this.start + share * (this.length - length), length);
  }

  /** @type {(pixels: number) => void} */
  pan(pixels) {
    this.#show(this.start + (pixels / this.#room()) * this.length, this.length);
  }

  /** @type {(value: number, resolution: number) => string} */
  label(value, resolution) {
    return this.axis === "nanos" ? showTime(value, resolution) : `#${showNumber(Math.round(value))}`;
  }

  /**
   * Returns a function that shows a moment as the axis does, finely enough to tell `moments` apart if three
   * decimals can.
   * @type {(moments: Moment[]) => (moment: Moment) => string}
   */
  labeller(moments) {
    const times = moments.map(({ nanos }) => nanos).sort((a, b) => a - b);
    const gap = times.reduce((least, time, index) => Math.min(least, time - times[index - 1] || Infinity), Infinity);
    if (this.axis === "step") return ({ step }) => this.label(step, 1);
    return ({ nanos }) => showTime(nanos, Math.min(gap / 10, nanos / 100), 3);
  }

  /** @type {() => {x: number, label: string}[]} */
  ticks() {
    const least = Math.max(1, (this.length * (this.start > 1e4 * this.length ? 120 : 90)) / this.#room());
    const power = 10 ** Math.floor(Math.log10(least));
    const gap = power * ([1, 2, 5].find((n) => n * power >= least) ?? 10);
    const first = Math.ceil(this.start / gap);
    const count = Math.floor((this.start + this.length) / gap) - first + 1;
    return Array.from({ length: count }, (_, index) => {
      const value = (first + index) * gap;
      return { x: Math.round(this.x(value)), label: this.label(value, gap) };
    });
  }

  /** @type {() => number} */
  #room() {
    return Math.max(1, this.width - LEFT_MARGIN - RIGHT_MARGIN);
  }

  /** @type {(length: number) => number} */
  #clamp(length) {
    const whole = this.run.to[this.axis];
    return Math.max(Math.min(length, whole), 4, whole * 1e-13);
  }

  /** @type {(start: number, length: number) => void} */
  #show(start, length) {
    this.length = this.#clamp(length);
    this.start = Math.max(0, Math.min(start, this.run.to[this.axis] - this.length));
  }
}

/** Draws the page's marks on a canvas, which it first clears. */
class Pen {
  /** @type {Map<string, string>} */
  #colours = new Map();

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.textBaseline = "middle";
  }

  /** @type {(name: string) => string} */
  #colour(name) {
    const colour = this.#colours.get(name) ?? getComputedStyle(document.body).getPropertyValue(`--${name}`);
    this.#colours.set(name, colour);
    return colour;
  }

  /** @type {(colour: string, x: number, y: number, width: number, height: number) => void} */
  box(colour, x, y, width, height) {
    this.context.fillStyle = this.#colour(colour);
    this.context.fillRect(x, y, width, height);
  }

  /** @type {(colour: string, text: string, x: number, y: number, font?: string) => void} */
  text(colour, text, x, y, font = FONT) {
    this.context.font = font;
    this.context.fillStyle = this.#colour(colour);
    this.context.fillText(text, x, y);
  }

  /** @type {(text: string) => number} */
  widthOf(text) {
    this.context.font = FONT;
    return this.context.measureText(text).width;
  }

  /** @type {(text: string, room: number) => string} */
  #shorten(text, room) {
    const share = room / this.widthOf(text);
    const kept = Math.floor(text.length * share) - 2;
    return share >= 1 ? text : kept >= 4 ? `${text.slice(0, kept)}…` : "";
  }

  /** @type {(colour: string, points: [number, number][]) => void} */
  #polygon(colour, points) {
    this.context.beginPath();
    for (const [x, y] of points) this.context.lineTo(x, y);
    this.context.fillStyle = this.#colour(colour);
    this.context.fill();
  }

  /**
   * Running is a tall solid bar, waiting a hollow one, and cleanup is hatched. `y` is the middle of the row.
   * @type {(span: Pick<Span, "activity" | "cleaning" | "site">, x: number, width: number, y: number) => void}
   */
  span({ activity, cleaning, site }, x, width, y) {
    if (activity === "queued" || activity === "not recorded" || activity === "waiting for a thread") {
      for (let dot = 0; dot < width; dot += 4) this.box("faint", x + dot, y, 1, 1);
      return;
    }
    const works = isWork({ activity });
    const half = works ? 8 : activity === "waiting" ? 7 : cleaning ? 3 : 1;
    this.box(cleaning ? "cleanup" : works ? "running" : "edge", x, y - half, width, 2 * half);
    if (width <= 3) return;

    const { context } = this;
    context.save();
    context.beginPath();
    context.rect(x + 1, y - half + 1, width - 2, 2 * half - 2);
    context.clip();
    if (!works) this.box(cleaning ? "cleanup-fill" : "waiting", x, y - half, width, 2 * half);
    const stripe = works ? "cleanup-fill" : "cleanup";
    for (let at = x - 16; cleaning && at < x + width; at += 6) {
      this.#polygon(stripe, [[at, y + 8], [at + 1.3, y + 8], [at + 17.3, y - 8], [at + 16, y - 8]]);
    }
    // A label leaves some of the hatching visible.
    const left = Math.max(x, 0) + (cleaning ? 16 : 8);
    const room = x + width - left - (cleaning ? 14 : 6);
    const label = site ? this.#shorten(site.what, room) : "";
    if (label && cleaning) this.box("cleanup-fill", left - 3, y - half, this.widthOf(label) + 6, 2 * half);
    this.text(works && !cleaning ? "paper" : "ink", label, left, y + 0.5);
    context.restore();
  }

  /** A bracket under the row, for as long as the scope is open. @type {(x: number, width: number, y: number) => void} */
  scope(x, width, y) {
    this.box("edge", x, y + 9, width, 1);
    this.box("edge", x, y + 5, 1, 4);
    this.box("edge", x + width - 1, y + 5, 1, 4);
  }

  /** @type {(x: number, y: number) => void} */
  cancellation(x, y) {
    this.#polygon("ink", [[x - 4.5, y - 11], [x + 4.5, y - 11], [x, y - 4]]);
  }

  /** A failure that was handled, or is only passing through, is hollow. @type {(x: number, y: number, isHollow?: boolean) => void} */
  failure(x, y, isHollow = false) {
    this.#polygon("paper", [[x - 7.5, y], [x, y - 7.5], [x + 7.5, y], [x, y + 7.5]]);
    this.#polygon("failed", [[x - 6, y], [x, y - 6], [x + 6, y], [x, y + 6]]);
    if (isHollow) this.#polygon("paper", [[x - 4, y], [x, y - 4], [x + 4, y], [x, y + 4]]);
  }

  /** @type {(outcome: Outcome, x: number, y: number) => void} */
  outcome(outcome, x, y) {
    this.text(outcome.replace(" ", "-"), GLYPHS[outcome], x, y + 1, "bold 13px system-ui, sans-serif");
  }
}

/**
 * Draws `rows` downwards from `top`, under the ruler.
 * @type {(canvas: HTMLCanvasElement, lens: Lens, rows: Row[], top: number, selected: ?Row) => void}
 */
function drawTimeline(canvas, lens, rows, top, selected) {
  const pen = new Pen(canvas);
  const ticks = lens.ticks();
  if (selected && rows.includes(selected)) {
    pen.box("chosen", 0, top + rows.indexOf(selected) * ROW_HEIGHT, lens.width, ROW_HEIGHT);
  }
  for (const { x } of ticks) pen.box("line", x, 0, 0.5, canvas.clientHeight);
  rows.forEach((row, index) => drawRow(pen, lens, row, top + (index + 0.5) * ROW_HEIGHT));

  pen.box("panel", 0, 0, lens.width, RULER_HEIGHT);
  pen.box("line", 0, RULER_HEIGHT - 1, lens.width, 1);
  for (const { x, label } of ticks) {
    pen.box("edge", x, RULER_HEIGHT - 7, 1, 6);
    const width = pen.widthOf(label);
    pen.text("faint", label, Math.min(Math.max(2, x - width / 2), lens.width - width - 2), 11);
  }
}

/** @type {(pen: Pen, lens: Lens, row: Row, y: number) => void} */
function drawRow(pen, lens, row, y) {
  const start = lens.xOf(row.life.from);
  const end = lens.xOf(row.life.to);
  if (row.isScope) pen.scope(start, Math.max(end - start, 2), y);

  // Running is drawn last, and never thinner than a sliver, since on the virtual clock it takes no time at all.
  const spans = row.process ? spansOf(lens.run, row.process) : [];
  for (const running of [false, true]) {
    let drawnTo = -Infinity;
    for (const span of spans) {
      if (isWork(span) !== running) continue;
      const x = lens.xOf(span.from);
      const to = Math.max(lens.xOf(span.to), x + (running ? 3 : 0));
      if (to === x || (to <= drawnTo && !span.cleaning)) continue;
      pen.span(span, x, to - x, y);
      drawnTo = to;
    }
  }
  for (const { at } of cancellationsOf(row)) pen.cancellation(lens.xOf(at), y);
  for (const isHollow of [true, false]) {
    const failures = row.failures.filter(({ fate }) => (fate === "handled" || fate === "passed up") === isHollow);
    for (const x of new Set(failures.map(({ at }) => lens.xOf(at)))) pen.failure(x, y, isHollow);
  }
  pen.outcome(row.life.outcome, end + 10, y);
}

/** @type {(legend: HTMLElement) => void} */
function drawLegend(legend) {
  const y = ROW_HEIGHT / 2;
  /** @type {(activity: Activity, cleaning?: boolean) => (pen: Pen) => void} */
  const sample = (activity, cleaning = false) => (pen) => pen.span({ activity, cleaning, site: null }, 0, 28, y);
  /** @type {Record<string, (pen: Pen) => void>} */
  const marks = {
    running: sample("running"),
    waiting: sample("waiting"),
    "in a child scope": sample("waiting for a child scope"),
    cleanup: sample("waiting", true),
    queued: sample("queued"),
    "scope open": (pen) => pen.scope(0, 28, y - 6),
    cancellation: (pen) => pen.cancellation(22, y + 8),
    failure: (pen) => pen.failure(21, y),
    "handled or passed up": (pen) => pen.failure(21, y, true),
  };
  legend.replaceChildren();
  for (const [name, draw] of Object.entries(marks)) {
    const canvas = document.createElement("canvas");
    legend.append(element("span", "", canvas, name));
    draw(new Pen(canvas));
  }
}

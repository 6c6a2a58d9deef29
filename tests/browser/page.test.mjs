// The page of a recording, in Chromium. `.ci/browser` records the pages, and sets PAGES and CHROMIUM.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());

/** A test on one page, which must also log no error and ask for nothing but itself. */
function check(title, name, body, options = {}) {
  test(title, async () => {
    const page = await browser.newPage({ viewport: { width: 1440, height: 660 }, ...options });
    const url = pathToFileURL(join(process.env.PAGES, `${name}.html`)).href;
    const errors = [];
    const requests = [];
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("console", (message) => errors.push(message.text()));
    page.on("request", (request) => requests.push(request.url()));
    await page.goto(url);
    await page.waitForSelector(".row");
    await body(page);
    assert.deepEqual(errors, []);
    assert.deepEqual(requests, [url]);
    await page.close();
  });
}

const names = (page) => page.locator(".row .name").allTextContents();
const row = (page, name) => page.locator(".row").filter({ has: page.getByText(name, { exact: true }) });
const text = (page, selector) => page.locator(selector).textContent();
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const picture = (page) => page.locator("#timeline").evaluate((canvas) => canvas.toDataURL());
const screenshot = (page, name) => page.screenshot({ path: join(process.env.PAGES, `${name}.png`) });

/** Where a time of `checkout` lies on a row, while the whole run is in view. */
async function pointAt(page, name, millis) {
  const timeline = await page.locator("#timeline").boundingBox();
  const { y, height } = await row(page, name).boundingBox();
  return [timeline.x + 14 + ((timeline.width - 44) * millis) / 160, y + height / 2];
}

const TOP_LEVEL = ["checkout", "heartbeat", "take_lease", "all", "write_audit_log", "charge", "offer_invoice"];

check("each outcome has a sign of its own", "checkout", async (page) => {
  assert.match(await text(page, "#summary"), /160 ms on the virtual clock$/);
  const signs = ["take_lease", "charge", "ask_courier", "rank_products"].map((name) =>
    row(page, name).locator(".glyph").textContent(),
  );
  assert.deepEqual(await Promise.all(signs), ["✓", "✕", "⊘", "◷"]);
  await row(page, "authorize_card").click();
  await screenshot(page, "checkout");
}, { deviceScaleFactor: 2 });

check("running, waiting and cleanup differ in shape", "checkout", async (page) => {
  // Each sample of the legend in black and white: a pixel is either inked or not.
  const shapes = await page.locator("#legend canvas").evaluateAll((canvases) =>
    canvases.map((canvas) => {
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      const isInked = (at) => data[at + 3] > 100 && data[at] + data[at + 1] + data[at + 2] < 560;
      return Array.from({ length: data.length / 4 }, (_, pixel) => Number(isInked(4 * pixel))).join("");
    }),
  );
  assert.equal(new Set(shapes).size, 8);
});

check("scopes fold and unfold", "checkout", async (page) => {
  const all = await names(page);
  await row(page, "charge").locator(".twist").click();
  assert.deepEqual(await names(page), all.filter((name) => !["hold_stock", "authorize_card"].includes(name)));
  assert.deepEqual(await row(page, "charge").locator(".tag").allTextContents(), ["+2", "✕ 1"]);
  await press(page, "Fold all");
  assert.deepEqual(await names(page), TOP_LEVEL);
  await press(page, "Unfold all");
  assert.deepEqual(await names(page), all);
});

check("the keyboard walks and folds the tree", "checkout", async (page) => {
  await press(page, "Fold all");
  for (const key of ["End", "ArrowUp", "ArrowRight", "ArrowDown"]) await page.keyboard.press(key);
  assert.equal(await text(page, "#selected .name"), "hold_stock");
  for (const key of ["ArrowLeft", "ArrowLeft"]) await page.keyboard.press(key);
  assert.equal(await text(page, "#selected .name"), "charge");
  assert.deepEqual(await names(page), TOP_LEVEL);
});

check("the timeline zooms and moves", "checkout", async (page) => {
  const whole = await picture(page);
  assert.equal(await text(page, "#range"), "0 – 160 ms");
  await press(page, "Zoom in");
  assert.match(await text(page, "#range"), /^4\d(\.\d)? ms – 12\d(\.\d)? ms$/);
  assert.notEqual(await picture(page), whole);

  const [x, y] = await pointAt(page, "heartbeat", 10);
  await page.mouse.move(x, y);
  await page.mouse.down();
  await page.mouse.move(x + 600, y, { steps: 3 });
  await page.mouse.up();
  assert.equal(await text(page, "#range"), "0 – 80 ms");
  assert.equal(await page.locator("#selected").count(), 0);

  await press(page, "Fit");
  assert.equal(await picture(page), whole);

  await page.mouse.move(x, y);
  await page.keyboard.down("Control");
  await page.mouse.wheel(0, -150);
  await page.keyboard.up("Control");
  await page.locator("#range", { hasText: /^[45](\.\d)? ms – 8[45](\.\d)? ms$/ }).waitFor();

  await row(page, "charge").dblclick();
  assert.equal(await text(page, "#range"), "72 ms – 130 ms");
});

check("search finds names, waits and messages, inside folded scopes too", "checkout", async (page) => {
  await press(page, "Fold all");
  for (const [query, expected] of [
    ["RANK_", ["checkout", "all", "recommend", "rank_products"]],
    ["sleep!(16ms)", ["checkout", "offer_invoice"]],
    ["insufficient", ["checkout", "charge", "authorize_card"]],
  ]) {
    await page.fill("#search", query);
    assert.deepEqual(await names(page), expected);
    assert.equal(await text(page, "#found"), "1 match");
    await page.keyboard.press("Enter");
    assert.equal(await text(page, "#selected .name"), expected.at(-1));
  }
  await page.fill("#search", "no such thing");
  assert.deepEqual([await names(page), await text(page, "#found")], [[], "0 matches"]);

  await page.fill("#search", "");
  await page.getByRole("button", { name: "1 timed out" }).click();
  assert.deepEqual(await names(page), ["checkout", "all", "recommend", "rank_products"]);
});

check("a click shows a row's events, with their times and lines", "checkout", async (page) => {
  await page.mouse.click(...(await pointAt(page, "hold_stock", 90)));
  const events = await page.locator(".events li").evaluateAll((items) =>
    items.map((item) => [...item.children].map((part) => part.textContent.replace(/.*\.rs:\d+$/, "line")).join(" | ")),
  );
  assert.deepEqual(events, [
    "72 ms | queued",
    "72 ms | running",
    "72 ms | waiting on sleep!(5s) | line",
    "102 ms | ▼ cancelled by a failure",
    "102 ms | running",
    "102 ms | cleanup: running defer!(sleep!(28ms)) | line",
    "102 ms | cleanup: waiting on sleep!(28ms) | line",
    "130 ms | cleanup: running",
    "130 ms | running",
    "130 ms | ⊘ cancelled",
  ]);

  await page.mouse.move(...(await pointAt(page, "hold_stock", 115)));
  assert.match(await text(page, "#tooltip"), /^cleanup: waiting on sleep!\(28ms\)for 28 ms, from 102 ms/);
});

check("the overview leads to each failure", "checkout", async (page) => {
  assert.equal(await text(page, ".message"), "card declined: insufficient funds");
  await press(page, "Fold all");
  await press(page, "authorize_card");
  assert.equal(await text(page, "#selected .name"), "authorize_card");
  await press(page, "Order");
  await screenshot(page, "dark");
}, { colorScheme: "dark" });

check("a run that took no time is shown in order", "instant", async (page) => {
  assert.equal(await page.getAttribute("#by-order", "aria-pressed"), "true");
  assert.match(await text(page, "#range"), /^#0 – #\d\d$/);
  await screenshot(page, "instant");
  await press(page, "Time");
  assert.deepEqual(await names(page), ["instant", "first", "second"]);
});

check("names and messages stay text", "hostile", async (page) => {
  const hostile = [
    "</script><script>window.broken = true</script>",
    '<img src=x onerror="window.broken = true">',
    "<!--<script>",
    '"quoted" \\ &amp; ${x} \u2028 \0 \x1b[31m\nnext line',
    "__proto__ شجرة 🌳",
  ];
  assert.deepEqual(await names(page), ["hostile", ...hostile]);
  assert.deepEqual(await page.locator(".message").allTextContents(), hostile);
  await screenshot(page, "hostile");
  await page.keyboard.press("Home");
  for (const name of hostile) {
    await page.keyboard.press("ArrowDown");
    assert.equal(await text(page, "h2"), `✕${name}`);
  }
  assert.deepEqual(await page.evaluate(() => [window.broken, document.images.length]), [undefined, 0]);
});

check("100,000 processes scroll, fold and are searched", "wide", async (page) => {
  assert.match(await text(page, "#summary"), /^1 scope · 100,001 processes/);
  assert.ok(await page.isHidden("#dropped"));

  await page.locator("#scroller").evaluate((scroller) => (scroller.scrollTop = scroller.scrollHeight));
  await row(page, "job 99999").click();
  assert.equal(await text(page, "h2"), "✓job 99999");
  assert.ok((await page.locator("*").count()) < 1000, "only the rows in sight exist");
  await screenshot(page, "wide");

  await page.fill("#search", "job 7777");
  assert.equal(await text(page, "#found"), "11 matches");
  await row(page, "wide").locator(".twist").click();
  assert.deepEqual(await names(page), ["wide"]);
});

check("a tree 20,000 deep stays readable", "deep", async (page) => {
  await page.keyboard.press("End");
  assert.equal(await text(page, "#selected .indent"), "depth 20,000");
  await screenshot(page, "deep");
});

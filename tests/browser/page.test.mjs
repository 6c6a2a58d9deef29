// The page of a recording, in Chromium. `.ci/browser` records the pages, and sets PAGES, CHROMIUM and OBSERVED.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());

// Records a program whose cleanup is stuck, and which two signals end.
const stuck = spawn(process.env.OBSERVED, ["stuck"], { env: { SHAJARA_RECORD: join(process.env.PAGES, "stopped.html") } });
stuck.stdout.on("data", async (lines) => {
  if (lines.includes("cleaning")) await setTimeout(800);
  if (/waiting|cleaning/.test(lines)) stuck.kill("SIGTERM");
});
await once(stuck, "exit");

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
const texts = (page, selector) => page.locator(selector).allTextContents();
const events = (page) =>
  page.locator(".events li").evaluateAll((items) =>
    items.map((item) => [...item.children].map((part) => part.textContent.replace(/.*\.rs:\d+$/, "line")).join(" | ")),
  );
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
  assert.equal(new Set(shapes).size, 9);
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
  assert.deepEqual(await events(page), [
    "72 ms | queued",
    "72 ms | running",
    "72 ms | waiting on sleep!(5s) | 30 ms | line",
    "102 ms | ▼ cancelled by a failure",
    "102 ms | running",
    "102 ms | cleanup: running defer!(sleep!(28ms)) | line",
    "102 ms | cleanup: waiting on sleep!(28ms) | 28 ms | line",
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
  const messages = hostile.with(3, '"quoted" \\ &amp; ${x} \\u{2028} \\u{0} \\u{1b}[31m\nnext line');
  const shown = messages.map((message) => message.replace("\n", "\\u{a}"));
  assert.deepEqual(await names(page), ["hostile", ...shown]);
  assert.deepEqual(await texts(page, ".message"), messages);
  await screenshot(page, "hostile");
  await page.keyboard.press("Home");
  for (const name of shown) {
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

check("every failure of the report is shown, with its sources and its own line", "rollback", async (page) => {
  assert.deepEqual(await texts(page, ".message"), ["card declined", "rollback failed"]);
  assert.deepEqual(await texts(page, ".source"), Array(2).fill("caused by: connection reset"));
  assert.deepEqual(await texts(page, ".fate"), Array(2).fill("ended rollback"));
  const [declined, failed] = (await texts(page, ".line code")).map((place) => Number(place.split(":")[1]));
  assert.equal(declined, failed + 1);
  assert.equal(await page.locator("h3").first().textContent(), "2 failures, 1 in cleanup");
  const cards = await texts(page, ".failure");
  assert.deepEqual(cards.map((card) => card.startsWith("in cleanup: defer!")), [false, true]);
  await screenshot(page, "rollback");
});

check("an error that is passed up is one failure, ahead of one that was handled", "passed", async (page) => {
  assert.equal(await page.locator("h3").first().textContent(), "2 failures, 1 handled");
  assert.deepEqual(await texts(page, ".message"), ["disk full", "cache miss"]);
  assert.deepEqual(await texts(page, ".fate"), ["ended passed", "handled"]);
  const borders = await page.locator(".failure").evaluateAll((cards) => cards.map((card) => getComputedStyle(card).borderLeftStyle));
  assert.deepEqual(borders, ["solid", "dotted"]);
  await screenshot(page, "passed");
});

check("a process whose cleanup waits has failed at the time of its Err", "leaving", async (page) => {
  assert.deepEqual(await texts(page, ".message"), ["bad row", "the writer has gone"]);
  await row(page, "writer").click();
  const marks = (await events(page)).filter((event) => /[◆▼✕]/.test(event));
  assert.deepEqual(marks, ["10 ms | ◆ failure | line", "30 ms | ✕ failed"]);
});

check("late events are told apart, and each wait has its length", "late", async (page) => {
  await row(page, "request").dblclick();
  assert.deepEqual((await events(page)).slice(2), [
    "100 s | waiting on sleep!(12ms) | 12 ms | line",
    "100.012 s | running",
    "100.012 s | waiting on sleep!(56ms) | 56 ms | line",
    "100.068 s | running",
    "100.068 s | ✓ done",
  ]);
  await screenshot(page, "late");
});

check("the keyboard leaves the search, zooms to a row and pans", "checkout", async (page) => {
  await page.keyboard.press("/");
  await page.keyboard.type("hold_stock");
  for (const key of ["Enter", "Escape", "ArrowUp", "Enter"]) await page.keyboard.press(key);
  assert.equal(await text(page, "#selected .name"), "charge");
  assert.equal(await text(page, "#range"), "72 ms – 130 ms");
  await page.keyboard.press("Shift+ArrowLeft");
  assert.match(await text(page, "#range"), /^(59|60)(\.\d)? ms – 11[78](\.\d)? ms$/);
  await page.keyboard.press("Shift+ArrowRight");
  assert.equal(await text(page, "#range"), "72 ms – 130 ms");
  for (const key of ["Escape", "Escape"]) await page.keyboard.press(key);
  assert.equal(await page.inputValue("#search"), "");
});

check("a deep name comes before its tags, in a column that can be widened", "nested", async (page) => {
  const name = page.locator(".name").last();
  const isWhole = () => name.evaluate((node) => node.scrollWidth <= node.clientWidth);
  assert.ok((await name.boundingBox()).width > 140 && !(await isWhole()));
  await screenshot(page, "nested");
  const { x, y } = await page.locator("#divider").boundingBox();
  await page.mouse.move(x + 3, y + 50);
  await page.mouse.down();
  await page.mouse.move(x + 150, y + 50, { steps: 2 });
  await page.mouse.up();
  assert.ok(await isWhole());
  for (const key of "[[[[") await page.keyboard.press(key);
  assert.ok(!(await isWhole()));
}, { viewport: { width: 1280, height: 660 } });

check("a search keeps a match's children, and clearing it keeps the place", "items", async (page) => {
  const top = () => page.locator("#scroller").evaluate((scroller) => scroller.scrollTop);
  await page.locator("#scroller").evaluate((scroller) => (scroller.scrollTop = 500));
  await page.fill("#search", "[20]");
  assert.deepEqual([await text(page, "#found"), (await names(page)).at(-1)], ["1 match", "fetch"]);
  await page.fill("#search", "");
  assert.equal(await top(), 500);

  await page.fill("#search", "[20]");
  await page.keyboard.press("Enter");
  const before = await page.locator("#selected").boundingBox();
  await page.fill("#search", "");
  assert.deepEqual([await text(page, "#selected .item"), await page.locator("#selected").boundingBox()], ["[20]", before]);
});

check("a scroll event that changes no row keeps their elements", "items", async (page) => {
  await page.keyboard.press("End");
  const isKept = await page.evaluate(async () => {
    const selected = document.getElementById("selected");
    document.getElementById("scroller").dispatchEvent(new Event("scroll"));
    await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
    return selected.isConnected;
  });
  assert.ok(isKept);
});

check("each item has its index", "items", async (page) => {
  assert.deepEqual((await texts(page, ".item")).slice(0, 3), ["[0]", "[1]", "[2]"]);
  await screenshot(page, "items");
  await page.keyboard.press("End");
  assert.equal((await texts(page, ".item")).at(-1), "[49]");
});

check("a blocking closure is drawn as work, apart from its queueing", "blocking", async (page) => {
  await row(page, "deflate").click();
  const all = await events(page);
  const work = all.findIndex((event) => /\| running on a thread: .* \| \d{3}(\.\d)? ms/.test(event));
  // There is no queueing if the thread started before the process had suspended.
  assert.match(all[work - 1], /\| (waiting for a thread|running \|)/, all.join("\n"));
  const { y, height } = await row(page, "deflate").boundingBox();
  const colour = await page.locator("#timeline").evaluate((canvas, y) => {
    const top = canvas.getBoundingClientRect().top;
    return [...canvas.getContext("2d").getImageData(canvas.width / 2, y - top, 1, 1).data];
  }, y + height / 2);
  assert.deepEqual(colour, [0x25, 0x63, 0xeb, 255]);
  await screenshot(page, "blocking");
});

check("in order, events have their step numbers", "instant", async (page) => {
  await row(page, "first").click();
  const steps = await texts(page, ".events li > :first-child");
  assert.ok(steps.every((step) => /^#\d+$/.test(step)) && new Set(steps).size === 5, steps.join());
  await press(page, "Time");
  assert.deepEqual(await texts(page, ".events li > :first-child"), Array(5).fill("0"));
});

check("a run that a second signal stopped says so, and lists what is open", "stopped", async (page) => {
  assert.match(await text(page, "#details > :first-child"), /^Stopped by a second signal/);
  assert.deepEqual(await texts(page, ".open li > .link"), ["job", "main"]);
  assert.match((await texts(page, ".open p"))[0], /^cleanup: waiting on pending::<\(\)>\(\) for .* observed\.rs:\d+$/);
  await screenshot(page, "stopped");
});

check("all of 1,000 events can be reached, and the longest wait is named", "busy", async (page) => {
  await row(page, "busy").click();
  assert.match(await text(page, "dl"), /Longest wait3 s from 250 ms/);
  await press(page, "Show 803 more");
  const all = await events(page);
  assert.equal(all.length, 1003);
  assert.ok(all.includes("250 ms | waiting on sleep!(3s) | 3 s | line"));
});

check("an empty name and an override of direction are visible", "invisible", async (page) => {
  assert.deepEqual(await names(page), ["invisible", '""', "invoice\\u{202e}fdp.exe"]);
  await page.keyboard.press("End");
  assert.equal(await text(page, "h2"), "✓invoice\\u{202e}fdp.exe");
});

check("a service shows what is open, with its age, above its past", "service", async (page) => {
  assert.deepEqual((await names(page)).slice(0, 4), ["launches", "upload", "request", "order"]);
  assert.deepEqual((await texts(page, "h3")).slice(0, 3), ["1 still open", "1 failure, 1 handled", "Slowest launches"]);
  assert.match(await text(page, ".open li"), /^upload[\d.]+ m?swaiting on pending/);
  assert.match(await text(page, ".failure"), /^out of stockcaused by: connection resetsample_pages\.rs:\d+ in order/);
  await screenshot(page, "service");
});

check("an error that passes through three launches is one failure, at its origin", "launches", async (page) => {
  assert.deepEqual(await texts(page, ".message"), ["disk full", "cache miss"]);
  assert.deepEqual(await texts(page, ".fate"), ["ended launches", "handled"]);
  await page.locator(".failure .link").first().click();
  assert.equal(await page.getAttribute("#selected", "aria-level"), "4");
  await screenshot(page, "launches");
});

check("a hang names the stuck leaf first, and the error that began its cleanup", "hang", async (page) => {
  assert.deepEqual(await texts(page, ".open li > .link"), ["commit", "heartbeat", "import"]);
  assert.match((await texts(page, ".open .doing"))[0], /^cleanup: waiting on pending/);
  assert.deepEqual(await texts(page, ".message"), ["deadlock"]);
  await screenshot(page, "hang");
  await row(page, "import").click();
  assert.equal((await texts(page, ".open li > .link"))[0], "commit");
});

check("the filter for failures shows an arm that was cancelled in its cleanup", "arm", async (page) => {
  await page.getByRole("button", { name: /\d failed/ }).click();
  assert.equal(await row(page, "write_row").locator(".glyph").textContent(), "✕");
});

check("abandoned work that fails after its launch has ended is listed", "reported", async (page) => {
  assert.deepEqual(await texts(page, ".message"), ["no such host"]);
  assert.deepEqual(await texts(page, ".fate"), ["went to the report hook"]);
  await page.locator(".failure .link").click();
  assert.equal(await text(page, "#selected .name"), "resolve");
  await screenshot(page, "reported");
});

check("a wait shows the routines that it is inside, and search finds them", "calls", async (page) => {
  await page.fill("#search", "read_row");
  assert.equal(await text(page, "#found"), "1 match");
  await page.keyboard.press("Enter");
  assert.equal(await text(page, "#selected .name"), "show_profile");
  const calls = (await texts(page, ".events .call")).map((call) => call.replace(/\d+$/, ""));
  assert.deepEqual(calls, ["in read_row, called at sample_pages.rs:", "in load_user, called at sample_pages.rs:"]);
  await screenshot(page, "calls");
});

check("the slowest of 500 items is named first", "straggler", async (page) => {
  assert.match((await texts(page, ".slow li"))[0], /\[371\]2 s$/);
  await screenshot(page, "straggler");
  await row(page, "each").click();
  await page.locator(".slow .link").first().click();
  assert.equal(await text(page, "#selected .item"), "[371]");
});

check("a time has at most three decimals in the panel", "precise", async (page) => {
  await row(page, "precise").click();
  const times = new Set(await texts(page, ".events li > :first-child"));
  assert.deepEqual([...times], ["0", "1.089 s"]);
  assert.ok((await events(page)).some((event) => event.includes("| 130 ns |")));
});

check("the panel keeps its keys and its focus", "busy", async (page) => {
  await row(page, "busy").click();
  await page.getByRole("button", { name: "Show 803 more" }).focus();
  await page.keyboard.press("Enter");
  const focus = () => page.evaluate(() => [...document.querySelectorAll(".events li")].indexOf(document.activeElement));
  assert.equal(await focus(), 200);
  const top = await page.locator("#details").evaluate((panel) => panel.scrollTop);
  await page.keyboard.press("ArrowUp");
  await page.waitForFunction((top) => document.getElementById("details").scrollTop < top, top, { polling: 20 });
  assert.equal(await focus(), 200);
  await page.keyboard.press("Escape");
  assert.equal(await page.evaluate(() => document.activeElement.id), "scroller");
});

check("arrows in the panel leave the selected row alone", "checkout", async (page) => {
  await row(page, "charge").click();
  await page.locator("h2").click();
  for (const key of ["ArrowUp", "Home", "ArrowLeft"]) await page.keyboard.press(key);
  assert.equal(await text(page, "#selected .name"), "charge");
});

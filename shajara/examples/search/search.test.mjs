// Drives the page in Chromium, started as the README says. `.ci/wasm` sets CHROMIUM and CARGO_TARGET_DIR.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { chromium } from "playwright-core";

const server = spawn("./run", { env: { ...process.env, PORT: "0", DELAY: "1500" }, stdio: ["ignore", "pipe", "inherit"] });
const lines = createInterface(server.stdout)[Symbol.asyncIterator]();

/** @returns {Promise<string>} the next line that the server logs */
async function logged() {
  const { value } = await lines.next();
  return value ?? assert.fail("the server has ended");
}

const url = (await logged()).replace("Open ", "");
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
after(async () => {
  server.kill();
  await browser.close();
});

/**
 * A test on a fresh page, which must also throw nothing.
 * @param {string} title
 * @param {(page: import("playwright-core").Page) => Promise<void>} body
 * @returns {void}
 */
function check(title, body) {
  test(title, { timeout: 60_000 }, async () => {
    const page = await browser.newPage({ viewport: { width: 1200, height: 520 } });
    /** @type {Error[]} */
    const errors = [];
    page.on("pageerror", (error) => errors.push(error));
    await page.goto(url);
    await page.locator("#tree", { hasText: "next_key" }).waitFor();
    await body(page);
    assert.deepEqual(errors, []);
    await page.close();
  });
}

check("each key aborts the request before it, and the tree shows the live one", async (page) => {
  await page.locator("#query").press("m");
  assert.equal(await logged(), 'asked "m"');
  await page.locator("#query").press("a");
  assert.deepEqual([await logged(), await logged()].sort(), ['aborted "m"', 'asked "ma"']);
  await page.locator("#tree", { hasText: "GET search?q=ma" }).waitFor();
  assert.equal(await logged(), 'answered "ma"');
  await page.locator("#results", { hasText: "sugar maple" }).waitFor();
  await page.locator("#tree", { hasNotText: "GET" }).waitFor();

  await page.locator("#query").press("p");
  await page.locator("#tree", { hasText: "GET search?q=map" }).waitFor();
  await page.screenshot({ path: join(process.env.CARGO_TARGET_DIR ?? "../../../target", "search", "page.png") });
  await page.locator("#status", { hasText: "3 found" }).waitFor();
});

check("a failed request is shown, and the next key searches again", async (page) => {
  await page.route("**/search?q=x", (route) => route.fulfill({ status: 500 }));
  await page.locator("#query").fill("x");
  await page.locator("#status", { hasText: "the server answered 500" }).waitFor();
  await page.locator("#query").fill("yew");
  await page.locator("#status", { hasText: "1 found" }).waitFor();
});

check("a request that is never answered times out, and is aborted", async (page) => {
  await page.route("**/search?q=x", () => {});
  const failure = page.waitForEvent("requestfailed");
  await page.locator("#query").fill("x");
  await page.locator("#status", { hasText: "timed out" }).waitFor();
  assert.equal((await failure).failure()?.errorText, "net::ERR_ABORTED");
});

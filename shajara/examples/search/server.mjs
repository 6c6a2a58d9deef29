// Serves the page, and answers searches slowly enough that the next key cancels them.
// Takes the folder that wasm-bindgen wrote. PORT and DELAY (in milliseconds) change the defaults.

import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";

const TREES = `acacia, alder, almond, apple, apricot, ash, aspen, baobab, beech, birch, black walnut, cedar, cherry,
  chestnut, cork oak, cypress, date palm, elm, eucalyptus, field maple, fig, fir, ginkgo, hawthorn, hazel, holly,
  holm oak, juniper, larch, lemon, linden, magnolia, mahogany, mango, mulberry, oak, olive, pear, pine, plane,
  pomegranate, poplar, red maple, redwood, rowan, spruce, sugar maple, sycamore, tamarind, teak, willow, yew`.split(/,\s+/);

const built = process.argv[2];
const delay = Number(process.env.DELAY ?? 600);

/** @type {Map<string, [file: string | URL, type: string]>} */
const files = new Map([
  ["/", [new URL("index.html", import.meta.url), "text/html"]],
  ["/search.js", [join(built, "search.js"), "text/javascript"]],
  ["/search_bg.wasm", [join(built, "search_bg.wasm"), "application/wasm"]],
]);

/**
 * @param {string} query
 * @param {import("node:http").ServerResponse} response
 * @returns {void}
 */
function search(query, response) {
  const found = TREES.filter((tree) => tree.includes(query.toLowerCase()));
  const timer = setTimeout(() => response.setHeader("content-type", "text/plain").end(found.join("\n")), delay);
  console.log(`asked ${JSON.stringify(query)}`);
  response.on("close", () => {
    clearTimeout(timer);
    console.log(`${response.writableEnded ? "answered" : "aborted"} ${JSON.stringify(query)}`);
  });
}

const server = createServer(async (request, response) => {
  const [path, parameters] = (request.url ?? "/").split("?");
  const file = files.get(path);
  if (path === "/search") {
    search(new URLSearchParams(parameters).get("q") ?? "", response);
  } else if (file) {
    response.setHeader("content-type", file[1]).end(await readFile(file[0]));
  } else {
    response.writeHead(404).end();
  }
});

server.listen(Number(process.env.PORT ?? 8080), "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`Open http://127.0.0.1:${port}/`);
});

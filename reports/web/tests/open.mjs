// Opens each page in turn, so many times, and prints the median time until it is drawn.
// usage: open.mjs PAGE [ROUNDS [PEER]]

import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { drawn, withPage } from "./browser.mjs";

const [file, rounds = "1", peer] = process.argv.slice(2);
await withPage(async (page) => {
  const times = new Map([peer ?? [], file].flat().map((path) => [path, []]));
  for (let round = 0; round < Number(rounds); round++) {
    for (const [path, own] of times) {
      await page.goto("about:blank");
      const began = performance.now();
      await page.goto(pathToFileURL(path).href);
      await drawn(page);
      own.push(performance.now() - began);
    }
  }
  assert.match(await page.locator("#lanes").innerText(), /Buckets by leader \(1,000\)/);
  const medians = [...times].map(([path, own]) => [path, own.sort((a, b) => a - b)[own.length >> 1]]);
  for (const [path, median] of medians) {
    console.log(`${median.toFixed(0)} ms, ${(median / medians[0][1]).toFixed(1)} times the first: ${path}`);
  }
});

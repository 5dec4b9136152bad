// Opens a page in the Chromium that is on the PATH, or in the one that CHROMIUM names.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

function findChromium() {
  const folders = process.env.PATH.split(delimiter);
  const paths = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) => folders.map((folder) => join(folder, name)));
  return process.env.CHROMIUM ?? paths.find((path) => existsSync(path));
}

/** It fails if a script fails, or if the page asks for anything but itself. */
export async function withPage(use) {
  const browser = await chromium.launch({ executablePath: findChromium() });
  try {
    const page = await browser.newPage({ viewport: { width: 1400, height: 1000 }, offline: true });
    const troubles = [];
    page.setDefaultTimeout(120_000);
    page.on("pageerror", (error) => troubles.push(error.stack));
    page.on("console", (message) => message.type() === "error" && troubles.push(message.text()));
    page.on("request", (request) => request.isNavigationRequest() || troubles.push(request.url()));
    await use(page);
    assert.deepEqual(troubles, []);
  } finally {
    await browser.close();
  }
}

/** Waits until all that has been asked for is drawn. */
export function drawn(page) {
  return page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
}

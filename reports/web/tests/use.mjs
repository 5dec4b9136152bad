// Uses the timeline of the story `failover` as a reader would.

import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { drawn, withPage } from "./browser.mjs";

const address = pathToFileURL(process.argv[2]).href;
await withPage(async (page) => {
  const view = async () => Object.fromEntries(new URLSearchParams(await page.evaluate(() => location.hash.slice(1))));
  const details = () => page.locator("#details").innerText();
  const lane = (title) => page.locator("figure", { hasText: title });
  const near = (text, time) => assert.ok(Math.abs(Number(text) - time) < 0.3, `${text} is not about ${time}`);
  /** Where a time lies in a row of the bucket lane, which is 15 pixels high. */
  const place = async (time, row) => {
    await drawn(page);
    const { from = 0, to = 65 } = await view();
    const { x, y, width } = await lane("Buckets by leader").locator(".u-over").boundingBox();
    return [x + (width * (time - from)) / (to - from), y + 15 * row + 4];
  };
  const colourAt = async (time, row) => {
    const point = await place(time, row);
    return lane("Buckets by leader").locator("canvas").evaluate((canvas, [x, y]) => {
      const box = canvas.getBoundingClientRect();
      return canvas.getContext("2d").getImageData(x - box.x, y - box.y, 1, 1).data.join();
    }, point);
  };

  await page.goto(address);
  const titles = await page.locator("figcaption b").allInnerTexts();
  assert.deepEqual(titles.slice(0, 5), ["Steps", "Servers", "Buckets by leader (3)", "Logs", "writes: operations (per second)"]);

  // Rows 1 and 2 are orders/0 and orders/1. The second passes from a to b, who has the first all along.
  const [ofB, ofA] = [await colourAt(12, 1), await colourAt(12, 2)];
  assert.notEqual(ofA, ofB);
  assert.equal(await colourAt(52, 2), ofB);
  assert.notEqual(await colourAt(35.5, 2), ofB);

  await page.mouse.move(...(await place(35, 2)));
  assert.match(await page.locator("#tip").innerText(), /orders\/1 since 33.90 s: leader b; ISR b; epoch 1/);

  await page.mouse.move(...(await place(28, 1)));
  await page.mouse.down();
  await page.mouse.move(...(await place(40, 1)), { steps: 4 });
  await page.mouse.up();
  const zoomed = await view();
  near(zoomed.from, 28);
  near(zoomed.to, 40);
  assert.equal(zoomed.at, undefined);

  await page.mouse.click(...(await place(33.5, 2)));
  near((await view()).at, 33.5);
  for (const part of [/cut orders-1 back/, /put on orders\/1 ends with NotLeader/, /1 good and 1 bad/, /leader b; ISR b/]) {
    assert.match(await details(), part);
  }

  await page.getByLabel("Bucket").fill("orders/1");
  assert.equal(await lane("Buckets by leader (1)").count(), 1);
  assert.doesNotMatch(await details(), /orders-11|orders\/0|cannot reach/);
  await page.getByLabel("Text").fill("CUT");
  assert.doesNotMatch(await details(), /opened/);
  const [link, seen] = [page.url(), await details()];
  await page.goto("about:blank");
  await page.goto(link);
  assert.equal(await details(), seen);
  assert.equal(await page.getByLabel("Text").inputValue(), "CUT");

  await page.goto("about:blank");
  await page.goto(`${address}#from=x&to=-1e999&at=NaN&server=nobody`);
  await page.getByLabel("Server").selectOption("a");
  assert.match(await details(), /shutting down/);
  assert.doesNotMatch(await details(), /cannot reach/);
  await page.getByLabel("Server").selectOption("");

  // The keyboard alone reaches the lanes, and does all that the mouse does.
  await page.getByLabel("Text").focus();
  for (const key of ["Tab", "Tab", "Tab"]) await page.keyboard.press(key);
  assert.equal(await page.evaluate(() => document.activeElement.id), "lanes");
  for (const [keys, from, to, at] of [
    [["n"], 0, 65, 30],
    [["n", "n", "p"], 0, 65, 30.5],
    [["+"], 15.25, 47.75, 30.5],
    [["ArrowRight", "ArrowRight", "ArrowLeft"], 15.25, 47.75, 30.825],
    [["Shift+ArrowRight"], 23.375, 55.875, 30.825],
    [["0", "Escape"], 0, 65, undefined],
  ]) {
    for (const key of keys) await page.keyboard.press(key);
    assert.deepEqual(Object.values(await view()).map(Number), [from, to, at].filter((it) => it !== undefined), keys.join());
  }
  await page.keyboard.press("/");
  await page.keyboard.type("onerror");
  await page.keyboard.press("Enter");
  await page.keyboard.press("n");
  assert.equal((await view()).at, "45.000");
  await page.mouse.move(...(await place(50, 0)));
  for (const text of [await details(), await page.locator("#tip").innerText(), await page.title()]) {
    assert.match(text, /<\/script><img src=x onerror=/);
  }
  assert.equal(await page.locator("img").count(), 0);

  await page.getByRole("link", { name: "Go to no-lost-writes" }).click();
  await page.getByRole("heading", { name: "Around 29.90 s" }).waitFor();
});

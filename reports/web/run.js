// The run's data, and what the lanes and the details both ask of it. Times are seconds.

/**
 * @typedef {{name: string, about: string, nodes: string[], isFault: boolean, from: number, to: number | null}} Step
 * @typedef {{address: string, started: number, ready: number | null, stopping: number | null,
 *   ended: number | null, failure: [at: number, why: string] | null}} Life
 * @typedef {{leader: string | null, isr: string[], dropped?: boolean}} State
 * @typedef {[at: number, state: number, epoch: number | null]} Change
 * @typedef {{name: string, key: string | null, replicas: number, changes: Change[],
 *   outages: [from: number, to: number, load: number][]}} Bucket
 * @typedef {[at: number, node: string, level: string, text: string, cause: string | null]} Line
 * @typedef {[from: number, to: number, good: number, bad: number, slowestMillis: number]} Tick
 * @typedef {{name: string, ticks: Tick[], failures: [at: number, bucket: string | null, text: string][]}} Load
 * @typedef {{name: string, points: [from: number, to: number, value: number | null][]}} Series
 * @typedef {{title: string, unit: string, series: Series[]}} Chart
 */

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Text from the run only ever enters the page through this, as text.
 * @param {string} tag
 * @param {string} className
 * @param {(string | Node)[]} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/**
 * @type {{from: number, to: number, loadEnd: number | null, steps: Step[],
 *   servers: {name: string, lives: Life[], notes: [at: number, text: string][]}[],
 *   states: State[], buckets: Bucket[], lines: Line[], linesAreThinned: boolean, loads: Load[], charts: Chart[]}}
 */
const run = JSON.parse(byId("data").textContent);

/** Servers first, and then the processes of clients. */
const nodeNames = [...new Set([...run.servers.map((it) => it.name), ...run.lines.map((it) => it[1])])];

/**
 * How many of these items, which are in order of time, come no later than this.
 * @param {readonly [number, ...unknown[]][]} items
 * @param {number} time
 */
function countUntil(items, time) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle][0] <= time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {number} time */
function clock(time) {
  return `${time.toFixed(2)} s`;
}

/** @param {number} value */
function figure(value) {
  return value.toLocaleString("en", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
}

/** @param {Change} change */
function describeChange([, place, epoch]) {
  const { leader, isr, dropped } = run.states[place];
  if (dropped) return "dropped";
  return `${leader ? `leader ${leader}` : "no leader"}; ISR ${isr.join(", ") || "empty"}${epoch === null ? "" : `; epoch ${epoch}`}`;
}

/** @param {Step} step */
function describeStep({ about, nodes }) {
  return nodes.length > 0 ? `${about} (${nodes.join(", ")})` : about;
}

/** @param {Tick} tick */
function describeTick([from, to, good, bad, slowest]) {
  const took = good + bad > 0 ? `; the slowest took ${figure(slowest)} ms` : "";
  return `${figure(good)} good and ${figure(bad)} bad from ${clock(from)} to ${clock(to)}${took}`;
}

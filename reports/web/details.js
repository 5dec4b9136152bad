// The panel beside the lanes: what happened around the chosen moment, or else the lines in view.

/** @typedef {{at: number, subject: string, text: string, level?: string, cause?: string | null}} Item */

/** Nothing further from the moment than this many seconds is listed. */
const REACH = 5;
const MOST_ITEMS = 200;
/** @type {Record<string, string>} */
const LEVEL_CLASSES = { WARN: "inconclusive", ERROR: "fail" };

/** @type {(line: Line) => Item} */
const lineItem = ([at, subject, level, text, cause]) => ({ at, subject, level, text, cause });

/**
 * A line that repeats the one before it is only counted.
 * @param {Line[]} lines
 */
function lineItems(lines) {
  const firsts = lines.flatMap((line, place) => (lines[place - 1]?.[3] === line[3] && lines[place - 1][1] === line[1] ? [] : place));
  return firsts.map((place, next) => {
    const [item, times] = [lineItem(lines[place]), (firsts[next + 1] ?? lines.length) - place];
    return times > 1 ? { ...item, text: `${item.text} (${figure(times)} times)` } : item;
  });
}

/**
 * The starts and ends of steps and of servers' processes, and the changes of buckets, in a stretch.
 * @param {Selected} selected
 * @param {number} from
 * @param {number} to
 */
function eventsIn({ steps, servers, buckets }, from, to) {
  /** @type {Item[]} */
  const all = [];
  /** @type {(at: number | null | undefined, subject: string, text: string) => unknown} */
  const add = (at, subject, text) => typeof at === "number" && from <= at && at <= to && all.push({ at, subject, text });
  for (const step of steps) {
    add(step.from, step.name, describeStep(step));
    add(step.to, step.name, step.isFault ? "healed" : "ended");
  }
  for (const [name, life] of servers.flatMap((it) => it.lives.map((life) => /** @type {const} */ ([it.name, life])))) {
    add(life.started, name, `started on ${life.address}`);
    add(life.ready, name, "is ready");
    add(life.failure?.[0], name, life.failure?.[1] ?? "");
    add(life.failure ? null : life.ended, name, "stopped");
  }
  for (const { name, notes } of servers) notes.forEach(([at, text]) => add(at, name, text));
  for (const { name, changes } of buckets) {
    changes.slice(countUntil(changes, from), countUntil(changes, to)).forEach((it) => add(it[0], name, describeChange(it)));
  }
  return all;
}

/**
 * @param {string} title
 * @param {Item[]} items In order of time.
 * @param {number} all How many there would be.
 */
function listOf(title, items, all) {
  if (items.length === 0) return [];
  const next = items.findIndex((item) => view.at !== null && item.at >= view.at);
  const rows = items.map(({ at, subject, text, level, cause }, place) => {
    const link = Object.assign(element("a", "", clock(at)), { href: fragmentOf({ ...view, at }) });
    const parts = [link, element("b", "", subject), ...(level ? [element("b", LEVEL_CLASSES[level] ?? "note", level)] : [])];
    const said = element("span", "", text, ...(cause ? [element("code", "", cause)] : []));
    return element("li", place === next && place > 0 ? "later" : "", ...parts, said);
  });
  const counted = items.length < all ? `${title} (${items.length} of ${figure(all)})` : title;
  return [element("h3", "", counted), element("ol", "", ...rows)];
}

/**
 * @param {Selected} selected
 * @param {number} at
 */
function aroundMoment(selected, at) {
  /** @type {(title: string, items: Item[], most: number) => HTMLElement[]} */
  const nearest = (title, items, most) => {
    const near = items.filter((it) => Math.abs(it.at - at) <= REACH);
    const kept = new Set([...near].sort((a, b) => Math.abs(a.at - at) - Math.abs(b.at - at)).slice(0, most));
    return listOf(title, near.filter((it) => kept.has(it)).sort((a, b) => a.at - b.at), near.length);
  };
  const ticks = selected.loads.flatMap(({ name, ticks }) => {
    const tick = ticks[countUntil(ticks, at) - 1];
    return tick && at <= tick[1] ? element("p", "", element("b", "", name), `: ${describeTick(tick)}`) : [];
  });
  const failures = selected.loads.flatMap((load) => load.failures.map(([at, , text]) => ({ at, subject: load.name, text })));
  const lines = selected.lines.slice(countUntil(selected.lines, at - REACH), countUntil(selected.lines, at + REACH));
  return [
    element("h2", "", `Around ${clock(at)}`),
    ...ticks,
    ...nearest("Steps, servers and buckets", eventsIn(selected, at - REACH, at + REACH), 8),
    ...nearest("Examples of bad operations", failures, 4),
    ...nearest("Log lines", lineItems(lines), 60),
  ];
}

/** @param {Selected} selected */
function linesInView({ lines }) {
  const isFiltered = Boolean(view.server || view.bucket || view.text);
  const inView = lines.slice(countUntil(lines, view.from), countUntil(lines, view.to));
  const wanted = lineItems(inView.filter((line) => isFiltered || line[2] in LEVEL_CLASSES));
  return [
    element("h2", "", `From ${clock(view.from)} to ${clock(view.to)}`),
    element("p", "note", `${wanted.length === 0 ? "No line here is a warning or matches a filter. " : ""}Click a moment to see what happened around it.`),
    ...listOf(isFiltered ? "Lines that match" : "Warnings and errors", wanted.slice(0, MOST_ITEMS), wanted.length),
  ];
}

/** @param {Selected} selected */
function drawDetails(selected) {
  byId("details").replaceChildren(...(view.at === null ? linesInView(selected) : aroundMoment(selected, view.at)));
}

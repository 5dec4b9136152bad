// What each lane holds: rows of bars for steps, servers, buckets and logs, and lines for the rest.

/**
 * @typedef {(from: number, to: number, colour: string, part?: "whole" | "foot") => void} DrawBar
 * @typedef {{label: string, draw: (bar: DrawBar, from: number, to: number) => void,
 *   describe: (time: number, reach: number) => string | undefined}} Row
 * @typedef {{title: string, legend: [name: string, colour: string][]}} Caption
 * @typedef {Caption & {rows: Row[]}} RowLane
 * @typedef {Caption & {unit: string, series: Series[]}} ChartLane
 */

// After Okabe and Ito. Red is kept for what is wrong.
const PALETTE = ["#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#6b4c9a", "#8c6d31", "#7f8c2a"];
const [INK, GREY, PALE, AMBER, RED] = ["#1f2933", "#8794a1", "#cdd5dc", "#e69f00", "#c62f00"];
/** @type {Record<string, string>} */
const LEVELS = { DEBUG: PALE, INFO: GREY, WARN: AMBER, ERROR: RED };

const leaders = [...new Set(run.states.flatMap((it) => it.leader ?? []))];
leaders.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
const leaderColours = new Map(leaders.map((name, place) => [name, PALETTE[place % PALETTE.length]]));
/** The opacity of a bucket whose ISR is short. */
const FADED = "55";
const MOST_BUCKETS_BY_NAME = 100;

/**
 * Steps share a row while they do not overlap, once there are too many for a row each.
 * @param {Step[]} steps
 * @returns {RowLane}
 */
function stepLane(steps) {
  const end = (/** @type {Step} */ step) => step.to ?? run.to;
  /** @type {Step[][]} */
  const packed = [];
  for (const step of [...steps].sort((a, b) => a.from - b.from)) {
    const free = steps.length > 12 && packed.find((row) => end(row[row.length - 1]) <= step.from);
    if (free) free.push(step);
    else packed.push([step]);
  }
  /** @type {Row[]} */
  const rows = packed.map((row) => ({
    label: row.length === 1 ? row[0].name : `${row.length} steps`,
    draw: (bar) => row.forEach((step) => bar(step.from, end(step), step.isFault ? RED : GREY)),
    describe(time, reach) {
      const step = row.find((it) => it.from - reach <= time && time <= end(it) + reach);
      return step && `${step.name}: ${describeStep(step)}\nfrom ${clock(step.from)}${step.to === null ? " on" : ` to ${clock(step.to)}`}`;
    },
  }));
  return { title: "Steps", legend: [["fault", RED], ["other step", GREY]], rows };
}

/**
 * @param {Selected["servers"]} servers
 * @returns {RowLane}
 */
function serverLane(servers) {
  const stretches = (/** @type {Life} */ life) => {
    const end = life.ended ?? run.to;
    const all = [{ from: life.started, to: end, colour: PALE, what: "starting" }];
    if (life.ready !== null) all.push({ from: life.ready, to: end, colour: GREY, what: "ready" });
    if (life.stopping !== null) all.push({ from: life.stopping, to: end, colour: PALE, what: "being stopped" });
    if (life.failure) all.push({ from: life.failure[0], to: end, colour: RED, what: life.failure[1] });
    return all.map((it) => ({ ...it, what: `${it.what}, on ${life.address}` }));
  };
  /** @type {Row[]} */
  const rows = servers.filter((it) => it.lives.length > 0).map(({ name, lives }) => {
    const all = lives.flatMap(stretches);
    return {
      label: name,
      draw: (bar) => all.forEach((it) => bar(it.from, it.to, it.colour)),
      describe: (time, reach) => `${name}: ${all.findLast((it) => it.from <= time && time <= it.to + reach)?.what ?? "down"}`,
    };
  });
  return { title: "Servers", legend: [["ready", GREY], ["starting or stopping", PALE], ["failed", RED]], rows };
}

/**
 * @param {Bucket[]} buckets
 * @returns {RowLane}
 */
function bucketLane(buckets) {
  // Rows that share a pixel would blend, unless neighbours have the same leader.
  const firstLeader = (/** @type {Bucket} */ { changes }) =>
    run.states[changes[Math.max(0, countUntil(changes, 0) - 1)]?.[1]]?.leader ?? "";
  const isGrouped = buckets.length > MOST_BUCKETS_BY_NAME;
  const ordered = isGrouped ? [...buckets].sort((a, b) => leaders.indexOf(firstLeader(a)) - leaders.indexOf(firstLeader(b))) : buckets;
  /** @type {Row[]} */
  const rows = ordered.map(({ name, changes, outages, replicas }) => ({
    label: name,
    draw(bar, from, to) {
      for (let place = Math.max(0, countUntil(changes, from) - 1); changes[place]?.[0] <= to; place++) {
        const { leader, isr, dropped } = run.states[changes[place][1]];
        const colour = leader === null ? RED : leaderColours.get(leader) + (isr.length < replicas ? FADED : "");
        if (!dropped) bar(changes[place][0], changes[place + 1]?.[0] ?? run.to, colour);
      }
      outages.forEach(([from, to]) => bar(from, to, INK, "foot"));
    },
    describe(time) {
      const change = changes[countUntil(changes, time) - 1];
      const present = outages.filter(([from, to]) => from <= time && time <= to);
      return [
        change ? `${name} since ${clock(change[0])}: ${describeChange(change)}` : name,
        ...present.map(([from, to, load]) => `outage of ${run.loads[load].name} from ${clock(from)} to ${clock(to)}`),
      ].join("\n");
    },
  }));
  /** @type {Caption["legend"]} */
  const states = [["pale: ISR is short", PALETTE[0] + FADED], ["no leader", RED], ["outage", INK]];
  const title = `Buckets by leader (${figure(buckets.length)})${isGrouped ? ", grouped by their first" : ""}`;
  return { title, legend: [...leaderColours, ...states], rows };
}

/**
 * @param {Line[]} lines
 * @returns {RowLane}
 */
function logLane(lines) {
  const byNode = nodeNames.map((node) => lines.filter((line) => line[1] === node));
  /** @type {Row[]} */
  const rows = byNode.filter((own) => own.length > 0).map((own) => ({
    label: own[0][1],
    draw(bar, from, to) {
      const shown = own.slice(countUntil(own, from - SHORTEST_VIEW), countUntil(own, to));
      // The worst are drawn last, so that they stay in sight.
      for (const [level, colour] of Object.entries(LEVELS)) {
        shown.forEach((line) => line[2] === level && bar(line[0], line[0], colour));
      }
    },
    describe(time, reach) {
      const near = own.slice(countUntil(own, time - reach), countUntil(own, time + reach));
      const worst = ["ERROR", "WARN"].map((level) => near.find((line) => line[2] === level)).find(Boolean) ?? near[0];
      return worst && `${worst[1]} ${worst[2]} ${worst[3]}${near.length > 1 ? `\nand ${near.length - 1} more` : ""}`;
    },
  }));
  const title = run.linesAreThinned ? "Logs (a sample of the most frequent lines, and all others)" : "Logs";
  return { title, legend: [["info", GREY], ["warning", AMBER], ["error", RED]], rows };
}

/**
 * A slow load has an operation only in some ticks, so rates are taken over enough of them.
 * @param {Load} load
 * @returns {ChartLane[]}
 */
function loadLanes({ name, ticks }) {
  const total = ticks.reduce((sum, tick) => sum + tick[2] + tick[3], 0);
  const size = total >= 10 * ticks.length ? 1 : Math.ceil(0.95 / (ticks[0][1] - ticks[0][0]));
  const groups = Array.from({ length: Math.ceil(ticks.length / size) }, (_, place) => ticks.slice(place * size, (place + 1) * size));
  /** @type {(name: string, value: (group: Tick[], seconds: number) => number | null) => Series} */
  const series = (name, value) => ({
    name,
    points: groups.map((group) => {
      const [from, to] = [group[0][0], group[group.length - 1][1]];
      return [from, to, value(group, to - from)];
    }),
  });
  const rate = (/** @type {string} */ name, /** @type {2 | 3} */ field) =>
    series(name, (group, seconds) => group.reduce((sum, tick) => sum + tick[field], 0) / seconds);
  const slowest = series("slowest", (group) => Math.max(...group.map((tick) => tick[4])) || null);
  return [
    { title: `${name}: operations`, unit: "per second", legend: [["good", PALETTE[0]], ["bad", RED]], series: [rate("good", 2), rate("bad", 3)] },
    { title: `${name}: latency`, unit: "ms", legend: [["slowest", PALETTE[2]]], series: [slowest] },
  ];
}

/**
 * @param {Chart} chart
 * @returns {ChartLane}
 */
function signalLane({ title, unit, series }) {
  return { title, unit, series, legend: series.map((it, place) => [it.name, PALETTE[place % PALETTE.length]]) };
}

/** @param {Selected} selected */
function lanesOf({ steps, servers, buckets, lines, loads }) {
  const rowLanes = [stepLane(steps), serverLane(servers), bucketLane(buckets), logLane(lines)];
  const charts = [...loads.flatMap(loadLanes), ...run.charts.map(signalLane)];
  return [...rowLanes.filter((it) => it.rows.length > 0), ...charts.filter((it) => it.series.some((own) => own.points.length > 0))];
}

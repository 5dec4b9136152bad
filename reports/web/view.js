// What is shown. It lives in the address, so that a link opens the same view.

/**
 * @typedef {{server: string, bucket: string, text: string, warnings: boolean}} Filters
 * @typedef {Filters & {from: number, to: number, at: number | null}} View
 */

const SHORTEST_VIEW = 0.01;
/** Looking for more buckets in every line would take too long. */
const MOST_KEYS = 50;
/** Set-up is there to zoom out to. */
const WHOLE_RUN = { from: run.loadEnd === null ? run.from : 0, to: Math.max(run.to, SHORTEST_VIEW) };

/**
 * Keeps the stretch inside the record, and of its length if it can.
 * @param {View} view
 * @returns {View}
 */
function fitted(view) {
  const length = Math.max(SHORTEST_VIEW, Math.min(view.to - view.from, run.to - run.from));
  const from = Math.max(run.from, Math.min(view.from, run.to - length));
  const at = view.at === null ? null : Math.max(run.from, Math.min(view.at, run.to));
  return { ...view, from, to: from + length, at };
}

function viewInAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const time = (/** @type {string} */ name) => {
    const value = Number.parseFloat(given.get(name) ?? "");
    return Number.isFinite(value) ? value : null;
  };
  const [from, to] = [time("from") ?? WHOLE_RUN.from, time("to") ?? WHOLE_RUN.to];
  const server = given.get("server") ?? "";
  return fitted({
    ...(from < to ? { from, to } : WHOLE_RUN),
    at: time("at"),
    server: nodeNames.includes(server) ? server : "",
    bucket: given.get("bucket") ?? "",
    text: given.get("text") ?? "",
    warnings: given.has("warnings"),
  });
}

/** @param {View} view */
function fragmentOf({ from, to, at, server, bucket, text, warnings }) {
  const times = { from: from.toFixed(3), to: to.toFixed(3), at: at?.toFixed(3) ?? "" };
  const given = Object.entries({ ...times, server, bucket, text, warnings: warnings ? "only" : "" });
  return `#${new URLSearchParams(given.filter(([, value]) => value !== ""))}`;
}

/**
 * Whether the text has this key, and not a longer number that begins like it.
 * @param {string} text
 * @param {string} key
 */
function mentions(text, key) {
  return text.split(key).slice(1).some((rest) => !(/\d$/.test(key) && /^\d/.test(rest)));
}

/**
 * The parts of the run that pass the filters. A bucket's whole name means that one bucket.
 * @param {Filters} filters
 */
function select({ server, bucket, text, warnings }) {
  const isExact = run.buckets.some((it) => it.name === bucket);
  const isNamed = (/** @type {string} */ name) => (isExact ? name === bucket : name.includes(bucket));
  const hasText = (/** @type {string} */ own) => own.toLowerCase().includes(text.toLowerCase());
  const named = run.buckets.filter((it) => isNamed(it.name));
  const keys = named.flatMap((it) => it.key ?? []).slice(0, MOST_KEYS);
  const isWanted = (/** @type {Line} */ [, node, level, said, cause]) =>
    (!server || node === server) &&
    (!warnings || level === "WARN" || level === "ERROR") &&
    (!text || hasText(`${said}\n${cause ?? ""}`)) &&
    (!bucket || keys.some((key) => mentions(said, key)));
  return {
    steps: run.steps.filter((it) => !server || it.nodes.length === 0 || it.nodes.includes(server)),
    servers: run.servers.filter((it) => !server || it.name === server),
    buckets: named.filter((it) => !server || it.changes.some(([, state]) => run.states[state].leader === server)),
    lines: run.lines.filter(isWanted),
    loads: run.loads.map((load) => ({
      ...load,
      failures: load.failures.filter(([, own, said]) => (!bucket || isNamed(own ?? "")) && hasText(said)),
    })),
  };
}

/** @typedef {ReturnType<typeof select>} Selected */

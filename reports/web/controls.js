// Ties the filters, the keys and the address to the view, and draws it for the first time.

const filters = /** @type {HTMLFormElement} */ (byId("filters"));
const TEXT_FILTERS = /** @type {const} */ (["server", "bucket", "text"]);
const control = (/** @type {string} */ name) => /** @type {HTMLInputElement} */ (filters.elements.namedItem(name));

let view = viewInAddress();
let selected = select(view);

/** @param {Partial<View>} change */
function show(change) {
  const before = view;
  view = fitted({ ...view, ...change });
  history.replaceState(null, "", fragmentOf(view));
  if (view.warnings !== before.warnings || TEXT_FILTERS.some((name) => view[name] !== before[name])) {
    selected = select(view);
    drawAll();
  } else {
    redrawLanes();
    drawDetails(selected);
  }
}

function drawAll() {
  TEXT_FILTERS.filter((name) => control(name).value !== view[name]).forEach((name) => (control(name).value = view[name]));
  control("warnings").checked = view.warnings;
  drawLanes(lanesOf(selected));
  drawDetails(selected);
}

/**
 * Moves the moment, and the view with it if that would leave it.
 * @param {number | undefined} at
 */
function goTo(at) {
  if (at === undefined) return;
  const half = (view.to - view.from) / 2;
  show(at < view.from || at > view.to ? { at, from: at - half, to: at + half } : { at });
}

/** @param {1 | -1} direction */
function goToEvent(direction) {
  const now = view.at ?? (direction > 0 ? view.from : view.to);
  const lines = selected.lines.filter((line) => view.text || line[2] in LEVEL_CLASSES).map((line) => line[0]);
  const times = view.text ? lines : [...lines, ...eventsIn(selected, run.from, run.to).map((item) => item.at)];
  const ahead = times.filter((time) => (time - now) * direction > 0.0005);
  goTo(ahead.sort((a, b) => (a - b) * direction)[0]);
}

/** @param {number} factor */
function zoom(factor) {
  const { from, to, at } = view;
  const fixed = at !== null && from <= at && at <= to ? at : (from + to) / 2;
  show({ from: fixed - (fixed - from) * factor, to: fixed + (to - fixed) * factor });
}

/**
 * @param {1 | -1} direction
 * @param {boolean} movesView
 */
function move(direction, movesView) {
  const step = ((view.to - view.from) * direction) / (movesView ? 4 : 100);
  if (movesView) show({ from: view.from + step, to: view.to + step });
  else goTo(view.at === null ? (view.from + view.to) / 2 : view.at + step);
}

/** @type {Record<string, (hasShift: boolean) => void>} */
const KEYS = {
  ArrowLeft: (hasShift) => move(-1, hasShift),
  ArrowRight: (hasShift) => move(1, hasShift),
  "+": () => zoom(0.5),
  "=": () => zoom(0.5),
  "-": () => zoom(2),
  0: () => show(WHOLE_RUN),
  n: () => goToEvent(1),
  p: () => goToEvent(-1),
  "/": () => control("text").focus(),
  Escape: () => show({ at: null }),
};

document.addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(KEYS, event.key)) return;
  event.preventDefault();
  KEYS[event.key](event.shiftKey);
});
filters.addEventListener("input", () => {
  const [server, bucket, text] = TEXT_FILTERS.map((name) => control(name).value);
  show({ server, bucket, text, warnings: control("warnings").checked });
});
filters.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target instanceof HTMLInputElement) byId("lanes").focus({ preventScroll: true });
});
byId("reset").addEventListener("click", () => show(WHOLE_RUN));
addEventListener("hashchange", () => show(viewInAddress()));
new ResizeObserver(() => {
  const width = byId("lanes").clientWidth;
  plots.filter((plot) => plot.width !== width).forEach((plot) => plot.setSize({ width, height: plot.height }));
}).observe(byId("lanes"));

control("server").append(...nodeNames.map((name) => new Option(name, name)));
drawAll();

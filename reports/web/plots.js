// Draws the lanes with uPlot, on one time axis.

const LABEL_WIDTH = 120;
const ROW_HEIGHT = 15;
/** More rows than fit in this share the pixels, and lose their labels. */
const TALLEST_LANE = 360;
const FONT = "system-ui, sans-serif";

/** @type {uPlot[]} */
let plots = [];

/**
 * @param {HTMLElement} parent
 * @param {Partial<uPlot.Options> & {height: number}} own
 * @param {uPlot.AlignedData} data
 * @param {{draw?: (plot: uPlot) => void, describe?: (plot: uPlot, time: number, top: number) => string | undefined}} hooks
 */
function addPlot(parent, own, data, { draw, describe }) {
  /** @type {uPlot.Options} */
  const options = {
    width: byId("lanes").clientWidth,
    padding: [0, 16, 0, LABEL_WIDTH],
    legend: { show: false },
    series: [{}, {}],
    axes: [timeGrid(), { show: false }],
    scales: { x: { time: false, range: () => [view.from, view.to] }, y: { range: (_, __, most) => [0, (most || 1) * 1.1] } },
    cursor: {
      y: false,
      points: { show: false },
      drag: { setScale: false, dist: 4 },
      sync: { key: "time", filters: { pub: (type) => type === "mousemove", sub: () => true } },
      bind: { dblclick: () => null },
    },
    hooks: {
      draw: [(plot) => draw?.(plot), drawMoment],
      setSelect: [
        (plot) => {
          const { left, width } = plot.select;
          if (width === 0) return;
          const [from, to] = [left, left + width].map((it) => plot.posToVal(it, "x"));
          plots.forEach((it) => it.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false));
          show({ from, to });
        },
      ],
    },
    ...own,
  };
  const plot = new uPlot(options, data, parent);
  const timeOf = (/** @type {MouseEvent} */ event) => plot.posToVal(event.clientX - plot.over.getBoundingClientRect().left, "x");
  plot.over.addEventListener("click", (event) => show({ at: timeOf(event) }));
  plot.over.addEventListener("dblclick", () => show(WHOLE_RUN));
  plot.over.addEventListener("mouseleave", () => (byId("tip").hidden = true));
  plot.over.addEventListener("mousemove", (event) => {
    const said = describe?.(plot, timeOf(event), event.clientY - plot.over.getBoundingClientRect().top);
    showTip(event, [clock(timeOf(event)), said ?? []].flat().join("\n"));
  });
  plots.push(plot);
}

/** @returns {uPlot.Axis} */
function timeGrid() {
  return { size: 0, space: 80, values: () => [], ticks: { show: false }, grid: { stroke: "#e4e8ec", width: 1 } };
}

/**
 * @param {MouseEvent} event
 * @param {string} text
 */
function showTip({ clientX, clientY }, text) {
  const tip = byId("tip");
  tip.replaceChildren(text);
  tip.hidden = false;
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(clientX + 14, innerWidth - tip.offsetWidth - 24))}px`;
  tip.style.top = `${clientY + 14 + tip.offsetHeight > innerHeight ? clientY - tip.offsetHeight - 8 : clientY + 14}px`;
}

/** @param {uPlot} plot */
function drawMoment(plot) {
  if (view.at === null || view.at < view.from || view.at > view.to) return;
  plot.ctx.fillStyle = INK;
  plot.ctx.fillRect(plot.valToPos(view.at, "x", true) - uPlot.pxRatio / 2, 0, uPlot.pxRatio * 1.5, plot.ctx.canvas.height);
}

/**
 * @param {uPlot} plot
 * @param {Row[]} rows
 */
function drawRows({ ctx, bbox }, rows) {
  const [ratio, height] = [uPlot.pxRatio, bbox.height / rows.length];
  const hasLabels = height >= 10 * ratio;
  const xOf = (/** @type {number} */ time) => bbox.left + ((time - view.from) / (view.to - view.from)) * bbox.width;
  // Among many rows, what is wrong in a single one must not be drawn over or fade away.
  /** @type {[colour: string, x: number, y: number, width: number, height: number][]} */
  const last = [];
  rows.forEach((row, place) => {
    const [top, filled] = [bbox.top + place * height, hasLabels ? height - 2 * ratio : height];
    /** @type {DrawBar} */
    const bar = (from, to, colour, part = "whole") => {
      if (to < view.from || from > view.to) return;
      const left = xOf(Math.max(from, view.from));
      const width = Math.max(xOf(Math.min(to, view.to)) - left, from === to ? 2 * ratio : 0.5);
      if (part === "foot") last.push([colour, left, top + filled * 0.7, width, filled * 0.3]);
      else if (colour === RED && !hasLabels) last.push([colour, left, top, Math.max(width, ratio), Math.max(filled, ratio)]);
      else {
        ctx.fillStyle = colour;
        ctx.fillRect(left, top, width, filled);
      }
    };
    row.draw(bar, view.from, view.to);
    if (hasLabels || place % Math.ceil((24 * ratio) / height) === 0) {
      Object.assign(ctx, { fillStyle: INK, font: `${11.5 * ratio}px ${FONT}`, textAlign: "right", textBaseline: "top" });
      const label = row.label.length > 18 ? `…${row.label.slice(-17)}` : row.label;
      ctx.fillText(label, bbox.left - 8 * ratio, top + ratio, bbox.left - 8 * ratio);
    }
  });
  for (const [colour, ...box] of last) {
    ctx.fillStyle = colour;
    ctx.fillRect(...box);
  }
}

/**
 * @param {HTMLElement} parent
 * @param {RowLane} lane
 */
function addRows(parent, { rows }) {
  const height = Math.min(rows.length * ROW_HEIGHT, TALLEST_LANE);
  addPlot(parent, { height }, [[run.from, run.to], [null, null]], {
    draw: (plot) => drawRows(plot, rows),
    describe: (plot, time, top) =>
      rows[Math.floor((top / height) * rows.length)]?.describe(time, (3 * (view.to - view.from)) / plot.over.clientWidth),
  });
}

/**
 * @param {HTMLElement} parent
 * @param {ChartLane} lane
 */
function addChart(parent, { series, legend, unit }) {
  // A step needs a point at its end too.
  const closed = series.map(({ points }) => [...points, ...points.slice(-1).map(([, to, value]) => [to, to, value])]);
  const tables = closed.map((points) => [points.map((it) => it[0]), points.map((it) => it[2])]);
  /** @type {uPlot.Axis} */
  const values = { size: LABEL_WIDTH, space: 18, font: `11px ${FONT}`, ticks: { show: false }, grid: { stroke: "#eef1f4", width: 1 } };
  const lines = legend.map(([, stroke]) => ({ stroke, width: 1.5, points: { show: false }, paths: uPlot.paths.stepped?.({ align: 1 }) }));
  const data = uPlot.join(/** @type {uPlot.AlignedData[]} */ (tables));
  addPlot(parent, { height: 70, padding: [6, 16, 6, 0], series: [{}, ...lines], axes: [timeGrid(), values] }, data, {
    describe(_, time) {
      const valueOf = (/** @type {Series} */ { name, points }) => {
        const [, to, value] = points[countUntil(points, time) - 1] ?? [];
        return `${name.split(": ")[0]}: ${value !== null && time < to ? `${figure(value)} (${unit})` : "no data"}`;
      };
      return series.map(valueOf).join("\n");
    },
  });
}

/** @param {(RowLane | ChartLane)[]} lanes */
function drawLanes(lanes) {
  plots.forEach((plot) => plot.destroy());
  plots = [];
  const parents = lanes.map((lane) => {
    const keys = lane.legend.map(([name, colour]) => {
      const swatch = element("i", "rows" in lane ? "area" : "");
      swatch.style.color = colour;
      return element("span", "", swatch, name);
    });
    const title = "unit" in lane ? `${lane.title} (${lane.unit})` : lane.title;
    return element("figure", "", element("figcaption", "", element("b", "", title), ...keys));
  });
  byId("lanes").replaceChildren(...parents);
  /** @type {uPlot.Axis} */
  const axis = { side: 0, size: 26, space: 80, font: `12px ${FONT}`, ticks: { size: 4 }, values: (_, times) => times.map((it) => `${+it.toFixed(3)} s`) };
  addPlot(byId("axis"), { height: 28, axes: [axis, { show: false }] }, [[run.from, run.to], [null, null]], {});
  lanes.forEach((lane, place) => ("rows" in lane ? addRows(parents[place], lane) : addChart(parents[place], lane)));
}

function redrawLanes() {
  plots.forEach((plot) => plot.setScale("x", { min: view.from, max: view.to }));
}

"use strict";
// Draws a `Chart` of content.py with BokehJS.

const PALETTE = ["#0b6cb0", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#7a5195", "#8c6d31", "#5b6671"];
const TICKS = { number: "0,0.[0000]", count: "0,0.[0]", money: "0,0.[00]", share: "0.[0]%", change: "+0.[0]%" };
const DENSE = 60; // points, beyond which a line has no markers
const drawn = new WeakMap(); // each node's view, to remove it when the node is drawn again

function colourOf(role) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${role}`).trim();
}

// Bokeh reads a label that starts with $$ as mathematics.
function literal(text) {
  return text ? `\u200b${text}` : null;
}

// A function that writes the values of one axis for people.
function writer(format, values) {
  if (format !== "share" && format !== "change") {
    const places = decimalsOf(values);
    return (value) => numberText(value, places);
  }
  return (value) => `${numberText(100 * value, 1, format === "change")}%`;
}

// Where each x lies. Dates are read as UTC, so that the reader's own zone cannot shift them.
function horizontalScale(chart) {
  const every = [...new Set(chart.traces.flatMap((trace) => trace.x))];
  if (chart.traces.some((trace) => trace.dated)) {
    const place = (x) => Date.parse(x.length > 10 ? `${x.replace(" ", "T")}Z` : x);
    return { every, place, type: "datetime", text: (x) => chart.titles?.[x] ?? x };
  }
  if (every.some((x) => typeof x === "string")) {
    const places = new Map(every.map((x, i) => [x, i]));
    return { every, place: (x) => places.get(x), type: "linear", text: String, named: true };
  }
  const text = writer(chart.x_format, every);
  return { every, place: (x) => x ?? NaN, type: "linear", text };
}

// Runs of positions at which a trace has values.
function runs(values) {
  const found = [];
  values.forEach((value, i) => {
    if (value === null) return;
    if (values[i - 1] == null) found.push([]);
    found.at(-1).push(i);
  });
  return found;
}

// Add one trace to a figure, and return its renderers. `step` is the least distance between two x.
function addTrace(figure, trace, x, color, step) {
  const y = trace.y.map((value) => value ?? NaN);
  if (trace.kind === "bars") return [figure.vbar({ x, top: y, width: 0.75 * step, color })];
  if (trace.kind === "points") {
    const few = x.length < DENSE;
    return [figure.scatter({ x, y, color, size: few ? 10 : 5, alpha: few ? 1 : 0.55 })];
  }
  if (trace.kind === "range") {
    return runs(trace.y).map((run) => {
      const [at, low, high] = [x, y, trace.upper].map((values) => run.map((i) => values[i]));
      return run.length > 1
        ? figure.varea({ x: at, y1: low, y2: high, fill_color: color, fill_alpha: 0.17 })
        : figure.segment({ x0: at, x1: at, y0: low, y1: high, color, alpha: 0.2, line_width: 14 });
    });
  }
  const dense = x.length > DENSE;
  // A value between two gaps has no line, so it needs a marker to be seen at all.
  const marked = runs(trace.y).filter((run) => !dense || run.length === 1).flat();
  const line_dash = trace.kind === "dashed" ? [3, 3] : [];
  return [
    figure.line({ x, y, color, line_width: dense ? 1.4 : 2.2, line_dash, line_join: "round" }),
    figure.scatter({ x: marked.map((i) => x[i]), y: marked.map((i) => y[i]), color, size: 4.5 }),
  ];
}

// Show the values under the pointer: those of one point in a scatter, or else all at that x.
function addHover(figure, chart, scale, step, renderers) {
  const write = writer(chart.y_format, chart.traces.flatMap((trace) => trace.y));
  const line = (trace, i) => {
    const upper = trace.upper ? ` to ${write(trace.upper[i])}` : "";
    return element("div", {}, `${trace.name}: ${write(trace.y[i])}${upper}`);
  };
  const tip = (x, lines) => element("div", {}, element("b", {}, scale.text(x)), ...lines);
  const hover = (own, tooltips) => figure.add_tools(
    new Bokeh.HoverTool({ renderers: own, tooltips, point_policy: "follow_mouse", limit: 5 }));
  if (scale.type !== "datetime" && !scale.named) {
    chart.traces.forEach((trace, t) => {
      if (trace.kind === "range") return;
      hover(renderers[t].slice(0, 1), (_, { index }) => tip(trace.x[index], [line(trace, index)]));
    });
    return;
  }
  const middles = scale.every.map(scale.place);
  const strips = figure.vstrip({
    x0: middles.map((x) => x - step / 2), x1: middles.map((x) => x + step / 2), alpha: 0,
  });
  hover([strips], (_, { index }) => {
    const x = scale.every[index];
    const found = chart.traces.map((trace) => [trace, trace.x.indexOf(x)]);
    return tip(x, found.filter(([trace, i]) => trace.y[i] != null).map(([trace, i]) => line(trace, i)));
  });
}

function styleAxes(figure, chart, scale) {
  const font = getComputedStyle(document.body).fontFamily;
  for (const axis of [...figure.below, ...figure.left]) {
    axis.setv({
      axis_label_text_font: font, axis_label_text_font_style: "normal", axis_line_color: null,
      major_label_text_font: font, major_label_text_font_size: "12px",
      major_tick_line_color: "#c4ccd4", minor_tick_line_color: null,
    });
  }
  const [[horizontal], [vertical]] = [figure.below, figure.left];
  const numbers = (format) => new Bokeh.NumeralTickFormatter({ format: TICKS[format ?? "number"] });
  vertical.formatter = numbers(chart.y_format);
  if (scale.type === "datetime") {
    horizontal.formatter = new Bokeh.DatetimeTickFormatter({ hours: "%d %b %H:%M", days: "%d %b", months: "%b %Y" });
  } else if (scale.named) {
    const stride = Math.ceil(scale.every.length / 16);
    const ticks = scale.every.map((_, i) => i).filter((i) => i % stride === 0);
    horizontal.ticker = new Bokeh.FixedTicker({ ticks });
    horizontal.major_label_overrides = new Map(ticks.map((i) => [i, literal(`${scale.every[i]}`.slice(0, 30))]));
    if (ticks.reduce((sum, i) => sum + `${scale.every[i]}`.length, 0) > 130) horizontal.major_label_orientation = 0.6;
  } else {
    horizontal.formatter = numbers(chart.x_format);
  }
  figure.xgrid.grid_line_color = null;
  figure.ygrid.grid_line_color = "#e7ebef";
}

// Draw `chart` in `node`, in place of what was there. Dragging zooms, and the legend hides traces.
async function drawChart(node, chart) {
  const scale = horizontalScale(chart);
  const places = scale.every.map(scale.place).sort((a, b) => a - b);
  const steps = places.slice(1).map((x, i) => x - places[i]).filter((gap) => gap > 0);
  const step = steps.length ? steps.reduce((a, b) => Math.min(a, b)) : 1;
  const figure = Bokeh.Plotting.figure({
    sizing_mode: "stretch_both",
    x_axis_type: scale.type,
    x_axis_label: literal(chart.x_title),
    y_axis_label: literal(chart.y_title),
    x_range: new Bokeh.DataRange1d({ range_padding: 0.03 }),
    outline_line_color: null,
    tools: "xbox_zoom,reset,save",
  });
  figure.toolbar.setv({ logo: null, autohide: true });
  styleAxes(figure, chart, scale);
  let next = 0;
  const colours = chart.traces.map((trace) => (trace.colour ? colourOf(trace.colour) : PALETTE[next++ % PALETTE.length]));
  const renderers = chart.traces.map((trace, t) =>
    addTrace(figure, trace, trace.x.map(scale.place), colours[t], step));
  // Comparisons go under what they are compared with.
  const dashed = renderers.filter((_, t) => chart.traces[t].kind === "dashed").flat();
  figure.renderers = [...new Set([...dashed, ...figure.renderers])];
  // Amounts are drawn from zero, unless that would flatten them against the top.
  const heights = chart.traces.flatMap((trace) => trace.y).filter(Number.isFinite).sort((a, b) => a - b);
  if (chart.y_format !== "share" && heights[0] < 0.5 * heights.at(-1)) {
    figure.scatter({ x: places.slice(0, 1), y: [0], alpha: 0 });
  }
  addHover(figure, chart, scale, step, renderers);
  const legend = element("div", { className: "legend" }, ...chart.traces.map((trace, t) => {
    const entry = element("button", {}, element("i", { className: trace.kind, style: `color: ${colours[t]}` }), trace.name);
    entry.addEventListener("click", () => {
      const visible = entry.getAttribute("aria-pressed") === "false";
      entry.setAttribute("aria-pressed", visible);
      for (const renderer of renderers[t]) renderer.visible = visible;
    });
    return entry;
  }));
  const plot = element("div", { className: "plot" });
  const earlier = drawn.get(node);
  node.replaceChildren(legend, plot);
  drawn.set(node, Bokeh.Plotting.show(figure, plot));
  (await earlier)?.remove();
}

for (const section of document.querySelectorAll('section[data-kind="chart"]')) {
  drawChart(section.querySelector(".chart"), dataOf(section));
}

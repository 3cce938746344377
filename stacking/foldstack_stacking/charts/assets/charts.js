// Draws each element of class "chart" from the figure inside it, in the colours of the reader's theme.

const SERIES = [1, 2, 3, 4, 5, 6].map((number) => `--chart-${number}`);
const AXIS = {
  automargin: true,
  fixedrange: true, // a finger on a chart scrolls the page
  ticklabelstandoff: 4,
  gridcolor: "--chart-grid",
  zeroline: false,
  zerolinecolor: "--chart-quiet",
  title: { standoff: 10, font: { size: 12 } },
};
const TEMPLATE = {
  layout: {
    colorway: SERIES,
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { color: "--chart-text", family: getComputedStyle(document.body).fontFamily, size: 12 },
    margin: { l: 8, r: 12, t: 8, b: 8 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hovermode: "closest",
    hoverlabel: { bgcolor: "--chart-surface", bordercolor: "--chart-quiet", font: { color: "--chart-text" } },
    dragmode: false,
    xaxis: AXIS,
    yaxis: AXIS,
  },
};

// Only settings that are colours are looked at, so that a label which reads like one stays as it is.
function themed(value, colorOf, isColor = false) {
  if (typeof value === "string") return isColor && value.startsWith("--") ? colorOf(value) : value;
  if (Array.isArray(value)) return value.map((item) => themed(item, colorOf, isColor));
  if (value === null || typeof value !== "object") return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, themed(item, colorOf, key.includes("color"))]),
  );
}

function palette(chart) {
  const probe = chart.querySelector("script");
  const known = {};
  return (name) => {
    if (!(name in known)) {
      probe.style.color = `var(${name})`;
      known[name] = getComputedStyle(probe).color;
    }
    return known[name];
  };
}

function load(tag, attributes) {
  return new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement(tag), attributes, { onload, onerror }));
  });
}

// A content security policy forbids the <style> elements that plotly adds, and it adds none whose id is taken.
// It then writes its own rules into our stylesheet, and goes without those for maps.
async function loadPlotly({ library, stylesheet, styleIds }) {
  for (const id of styleIds.split(" ")) document.head.append(Object.assign(document.createElement("template"), { id }));
  await load("link", { id: "plotly.js-style-global", rel: "stylesheet", href: stylesheet });
  await load("script", { src: library });
}

let plotly = window.Plotly;

async function draw(chart) {
  await (plotly ??= loadPlotly(chart.dataset));
  if (!chart.isConnected) return;
  const { data, layout } = JSON.parse(chart.querySelector("script").textContent);
  const figure = themed({ data, layout: { height: 300, template: TEMPLATE, ...layout } }, palette(chart));
  const canvas = chart.querySelector(".chart-canvas");
  canvas.style.height = `${figure.layout.height}px`;
  delete figure.layout.height; // with a height of its own, a figure would not follow the page's width
  await Plotly.react(canvas, figure.data, figure.layout, { displayModeBar: false, responsive: true });
  chart.dataset.drawn = "";
}

const drawAll = (selector) => document.querySelectorAll(selector).forEach(draw);
const drawNew = () => drawAll(".chart:not([data-drawn])");
const redraw = () => drawAll(".chart");

drawNew();
document.addEventListener("htmx:afterSettle", drawNew);
document.addEventListener("htmx:beforeCleanupElement", ({ target }) => {
  if (target.matches?.(".js-plotly-plot")) Plotly.purge(target);
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);

// The latency of each checkpoint's barrier over time, with the recoveries laid over it.
// The scale is logarithmic, since a failure costs a thousand times the usual.

import { show, svg } from "./dom.js";
import { clock, duration, moment, plural } from "./format.js";
import { empty } from "./parts.js";
import { downtime, spans } from "./recoveries.js";

const height = 220;
const margin = { top: 30, right: 8, bottom: 24, left: 62 };

export function showLatency(status, view) {
  const points = status.recent_checkpoints.map(({ id, began, latency_seconds, duration_seconds }) =>
    ({ id, at: moment(began) + duration_seconds, seconds: Math.max(latency_seconds, 1e-5) }));
  if (points.length === 0 && status.recoveries.length === 0) {
    show("latency", empty("The plot begins with the first checkpoint."));
    return;
  }
  const width = document.getElementById("latency").clientWidth;
  const inner = { width: Math.max(1, width - margin.left - margin.right), height: height - margin.top - margin.bottom };
  const x = timeScale(period(status, points, view), inner.width);
  const y = latencyScale(points, inner.height);
  const worst = Math.max(0, ...points.map((point) => point.seconds));
  show("latency", svg("svg", { width, height, role: "img", "aria-label": `Latency of ${plural(points.length, "checkpoint")}, at worst ${duration(worst)}` },
    svg("g", { transform: `translate(${margin.left} ${margin.top})` },
      axes(x, y, inner),
      // A nested svg cuts off what lies outside the period.
      svg("svg", { width: inner.width, y: -margin.top, height, viewBox: `0 ${-margin.top} ${inner.width} ${height}` },
        svg("g", {}, overlays(status, x, inner)),
        unbroken(points).map((run) => svg("polyline", { class: "line", points: run.map((point) => `${x.of(point.at)},${y.of(point.seconds)}`).join(" ") })),
        points.map((point) => svg("circle", { class: "point", cx: x.of(point.at), cy: y.of(point.seconds), r: points.length > 120 ? 1.5 : 2.5 },
          svg("title", {}, `Checkpoint ${point.id}: ${duration(point.seconds)}`)))))));
}

// unbroken cuts the points where checkpoints were missing, so that no line crosses an outage.
export function unbroken(points) {
  const steps = points.slice(1).map((point, i) => point.at - points[i].at);
  const longest = 1 + 3 * steps.toSorted((a, b) => a - b)[(steps.length - 1) >> 1];
  const runs = [];
  points.forEach((point, i) => (i === 0 || steps[i - 1] > longest ? runs.push([point]) : runs.at(-1).push(point)));
  return runs;
}

// period is what the plot covers: the chosen recovery, or all that is known.
function period(status, points, view) {
  const chosen = status.recoveries.find((recovery) => recovery.began === view.recovery);
  if (chosen) {
    const [from, to] = [moment(chosen.began), spans(chosen, status).at(-1).to];
    const padding = Math.max(0.002, (to - from) / 4);
    return { from: from - padding, to: to + padding };
  }
  const to = status.local.ended && points.length > 0 ? points.at(-1).at : moment(status.now);
  // The first checkpoint of a new coordinator comes after the failure that made it one.
  const first = points.length > 0 ? points[0].at - points[0].seconds : moment(status.recoveries[0].began);
  const length = Math.max(10, to - first);
  return { from: to - length * 1.005, to: to + length * 0.005 };
}

const tickSteps = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 3 * 3600, 6 * 3600];
const pixelsPerTick = 110;

function timeScale({ from, to }, width) {
  const least = ((to - from) * pixelsPerTick) / width;
  const step = tickSteps.find((step) => step >= least) ?? Math.ceil(least / 43200) * 43200;
  const ticks = [];
  for (let n = Math.ceil(from / step); n * step <= to; n++) ticks.push(n * step);
  return { of: (at) => ((at - from) / (to - from)) * width, ticks, fine: step < 1 };
}

function latencyScale(points, height) {
  const powers = points.length > 0 ? points.map((point) => Math.log10(point.seconds)) : [-2];
  const low = Math.floor(Math.min(...powers));
  const high = Math.max(low + 2, Math.ceil(Math.max(...powers)));
  const ticks = Array.from({ length: high - low + 1 }, (_, i) => Number(`1e${low + i}`));
  return { of: (seconds) => (height * (high - Math.log10(seconds))) / (high - low), ticks };
}

function axes(x, y, { width, height }) {
  return svg("g", { class: "axes" },
    y.ticks.map((tick) => [
      svg("line", { x2: width, y1: y.of(tick), y2: y.of(tick) }),
      svg("text", { x: -8, y: y.of(tick) + 4, "text-anchor": "end" }, duration(tick)),
    ]),
    x.ticks.filter((tick) => x.of(tick) < width - 32).map((tick) => [
      svg("line", { x1: x.of(tick), x2: x.of(tick), y1: height, y2: height + 4 }),
      svg("text", { x: x.of(tick), y: height + 18, "text-anchor": "middle" }, clock(tick, x.fine)),
    ]));
}

const labelPixels = 150;

// overlays draws each recovery's stages as a strip above the plot and a tint across it.
function overlays(status, x, { width, height }) {
  let labelledTo = -Infinity;
  return status.recoveries.map((recovery) => {
    const stages = spans(recovery, status).filter((stage) => stage.seconds > 0);
    const start = x.of(moment(recovery.began));
    if (stages.length === 0 || start > width || x.of(stages.at(-1).to) < 0) return false;
    const labelAt = Math.max(0, Math.min(start, width - labelPixels));
    const labelled = labelAt >= labelledTo;
    if (labelled) labelledTo = labelAt + labelPixels;
    const outcome = recovery.live ? `live after ${duration(downtime(recovery))}` : "recovering";
    return svg("g", { class: "recovery" },
      stages.map(({ from, to, seconds, colour, title }) => {
        const place = { x: x.of(from), width: Math.max(1, x.of(to) - x.of(from)) };
        return svg("g", { class: colour },
          svg("title", {}, `${title}: ${duration(seconds)}`),
          svg("rect", { ...place, class: "tint", y: -4, height: height + 4 }),
          svg("rect", { ...place, class: "strip", y: -12, height: 8 }));
      }),
      svg("line", { class: "failure", x1: start, x2: start, y1: -12, y2: height }),
      labelled && svg("text", { x: labelAt, y: -18 }, outcome));
  });
}

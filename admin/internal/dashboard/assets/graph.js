// The job graph, and the tasks of the chosen chain.

import { html, show, svg } from "./dom.js";
import { count, none, plural, rate, sum, watermark } from "./format.js";
import { box, layOut } from "./layout.js";
import { badge, empty, gauge, name, table } from "./parts.js";

export function showGraph(status, view) {
  if (status.chains.length === 0) {
    show("graph", empty("The graph appears when the job has started."));
    show("tasks");
    return;
  }
  const { boxes, paths, width, height } = layOut(status.chains);
  show("graph", html("div", { class: "canvas", style: `width: ${width}px; height: ${height}px` },
    svg("svg", { width, height, "aria-hidden": true }, paths.map((d) => svg("path", { class: "edge", d }))),
    status.chains.map((_, i) => chainBox(status, i, boxes[i], view.chain === String(i)))));
  const chosen = status.chains[view.chain];
  show("tasks", chosen ? taskTable(status, chosen) : []);
}

function chainBox(status, index, { x, y }, chosen) {
  const { name: title, tasks, inputs } = status.chains[index];
  const down = sum(tasks, (task) => (task.live ? 0 : 1));
  const worst = (figure) => Math.max(0, ...tasks.map((task) => task[figure]));
  const feeds = status.chains.some((chain) => chain.inputs.includes(index));
  const figure = (label, value) => html("span", { class: "figure" }, html("span", { class: "quiet" }, label), " ", value);
  const slowest = watermark(tasks, status);
  const from = inputs.map((i) => status.chains[i].name).join(", ");
  return html("button", {
    type: "button", id: `chain-${index}`, class: "chain", "data-choose": "chain", value: index, "aria-pressed": chosen,
    title: from ? `${title}\nreads from ${from}` : title,
    style: `left: ${x}px; top: ${y}px; width: ${box.width}px; height: ${box.height}px`,
  },
    html("span", { class: "title" }, name(title),
      down > 0 && !status.local.ended ? badge(`${down} of ${tasks.length} not live`, "warning") : badge(plural(tasks.length, "task"))),
    html("span", { class: "rates" },
      figure("In", html("strong", {}, rate(sum(tasks, (task) => task.in_per_second)))),
      feeds && figure("Out", html("strong", {}, rate(sum(tasks, (task) => task.out_per_second))))),
    figure("Busy", gauge(worst("busy"), "blue")),
    figure("Backpressure", gauge(worst("backpressure"), "red")),
    figure(slowest.title, html("span", {}, slowest.value)));
}

function taskTable(status, chain) {
  return [
    html("h3", {}, "Tasks of ", name(chain.name)),
    chain.steps.length > 0 && html("p", { class: "quiet" }, "Steps: ", chain.steps.map((step, i) => [i > 0 && ", ", name(step)])),
    table("Tasks", [
      { title: "Task", cell: (task, i) => [`${i} `, !task.live && badge("not live", "warning")] },
      { title: "Worker", cell: (task) => name(task.worker || none) },
      { title: "Standbys", cell: (task) => name(task.standbys.join(", ") || none) },
      { title: "Records in", kind: "number", cell: (task) => count(task.records_in) },
      { title: "In", kind: "number", cell: (task) => rate(task.in_per_second) },
      { title: "Out", kind: "number", cell: (task) => rate(task.out_per_second) },
      { title: "Busy", cell: (task) => gauge(task.busy, "blue") },
      { title: "Backpressure", cell: (task) => gauge(task.backpressure, "red") },
      { title: watermark(chain.tasks, status).title, kind: "number", cell: (task) => watermark([task], status).value },
    ], chain.tasks),
  ];
}

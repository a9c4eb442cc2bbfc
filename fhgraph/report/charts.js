"use strict";
// Elements, the reply tree and the evaluation's cards. Data only ever enters as text nodes.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter((child) => child != null && child !== false));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const fixed = (value, digits = 2) => (value == null ? "–" : value.toFixed(digits));
// A test score with its 95% interval, or a dash where there is none. U+2060 keeps it on one line.
const estimate = (owner, name, digits = 2) =>
  owner[name] == null ? "–" : `${fixed(owner[name], digits)} (${owner.intervals[name].map((end) => fixed(end)).join("\u2060–\u2060")})`;
const signed = (value) => (value > 0 ? "+" : "−") + Math.abs(value).toFixed(2);
const whole = (value) => value.toLocaleString("en");

// Posts in reading order, each before its replies, with its depth and its place across the tree.
function layOut(posts) {
  const nodes = posts.map(([parent, text, effect], index) => ({ index, parent, text, effect, below: [] }));
  for (const node of nodes.slice(1)) nodes[node.parent].below.push(node);
  const order = [];
  let leaves = 0;
  (function visit(node, depth) {
    order.push(Object.assign(node, { depth }));
    node.below.forEach((child) => visit(child, depth + 1));
    node.across = node.below.length ? (node.below[0].across + node.below.at(-1).across) / 2 : leaves++;
  })(nodes[0], 0);
  return { nodes, order, leaves };
}

function drawTree({ nodes, leaves }, classOf, choose) {
  const depth = Math.max(...nodes.map((node) => node.depth));
  const step = Math.min(44, 220 / Math.max(depth, 1));
  const gap = Math.min(70, 540 / leaves);
  const x = (node) => 300 + (node.across - (leaves - 1) / 2) * gap;
  const y = (node) => 12 + node.depth * step;
  const radius = Math.max(2, Math.min(6, gap / 2.5, step / 2.5));
  const edges = nodes.slice(1).map((node) =>
    svg("line", { x1: x(nodes[node.parent]), y1: y(nodes[node.parent]), x2: x(node), y2: y(node) }));
  const dots = nodes.map((node) => {
    const r = node.effect || !node.index ? radius + 2 : radius;
    const dot = svg("circle", { cx: x(node), cy: y(node), r, class: classOf(node) }, svg("title", {}, node.text));
    dot.addEventListener("click", () => choose(node));
    return dot;
  });
  const effects = nodes.filter((node) => node.effect).map((node) =>
    svg("text", { x: x(node) + radius + 5, y: y(node) + 4, class: classOf(node) }, signed(node.effect)));
  const frame = { class: "tree", viewBox: `0 0 600 ${24 + depth * step}`, role: "img", "aria-label": "The reply tree" };
  return svg("svg", frame, ...edges, ...dots, ...effects);
}

function chart(across, up, line, dots, guide) {
  const x = (value) => 44 + 286 * value, y = (value) => 185 - 177 * value;
  const segment = ([x1, y1, x2, y2], more) => svg("line", { x1: x(x1), y1: y(y1), x2: x(x2), y2: y(y2), ...more });
  const grid = [0, 0.25, 0.5, 0.75, 1].flatMap((tick) => [
    segment([0, tick, 1, tick]), segment([tick, 0, tick, 1]),
    svg("text", { x: x(tick), y: 199 }, tick), svg("text", { x: 29, y: y(tick) + 4 }, tick),
  ]);
  return svg("svg", { class: "chart", viewBox: "0 0 340 218", role: "img", "aria-label": `${up} against ${across}` },
    ...grid, segment(guide, { class: "guide" }),
    svg("text", { x: x(0.5), y: 214 }, across),
    svg("text", { transform: `translate(10 ${y(0.5)}) rotate(-90)` }, up),
    svg("polyline", { points: line.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") }),
    ...dots.map(([a, b, r, title]) => svg("circle", { cx: x(a), cy: y(b), r }, svg("title", {}, title))));
}

function table(header, rows) {
  return html("table", {},
    html("tr", {}, ...header.map((cell) => html("th", { scope: "col" }, cell))),
    ...rows.map(([name, ...cells]) =>
      html("tr", {}, html("th", { scope: "row" }, name), ...cells.map((cell) => html("td", {}, cell)))));
}

function evaluationCards({ evaluation: e, labels, positive }) {
  const card = (title, note, body) => html("div", { class: "card" }, html("h2", {}, title), body, html("p", { class: "soft" }, note));
  const own = e.classes[positive], share = own.threads / e.threads;
  const leftOut = Object.entries(e.left_out).filter(([, n]) => n).map(([why, n]) => `${whole(n)} ${why.replaceAll("_", " ")}`);
  return [
    card(`Macro-F1 ${estimate(e, "macro_f1", 3)} on ${whole(e.threads)} threads`,
      `Micro-F1 ${estimate(e, "micro_f1", 3)}. Brackets hold 95% intervals; a dash is undefined, or rests on too few threads. Left out: ${leftOut.join(", ") || "none"}.`,
      table(["Label", "Precision", "Recall", "F1", "Threads"], labels.map((label) => {
        const c = e.classes[label];
        return [label, ...["precision", "recall", "f1"].map((name) => estimate(c, name)), whole(c.threads)];
      }))),
    card("Confusion matrix", "A row for each true label, and a column for what the model said.",
      table(["", ...labels.map((label) => `said ${label}`)], e.confusion.map((row, i) => [labels[i], ...row.map(whole)]))),
    card("Precision among the top N", `Reading threads at random would give ${fixed(share)}.`,
      table(["Highest scores", `Truly ${positive}`, "Precision"],
        e.top.map((top) => [whole(top.threads), whole(Math.round(top.threads * top.precision)), fixed(top.precision)]))),
    card("Precision and recall", `Average precision ${estimate(e, "average_precision", 3)}. The dot is the threshold; the dashes are chance.`,
      chart("Recall", "Precision", e.precision_recall, own.precision == null ? [] : [[own.recall, own.precision, 4, "The threshold"]], [0, share, 1, share])),
    card("Calibration", `Expected error ${fixed(e.calibration_error, 3)} over ten bins. Larger dots hold more threads.`,
      chart("Score", `Share truly ${positive}`, e.calibration.map((bin) => [bin.score, bin.share]),
        e.calibration.map((bin) => [bin.score, bin.share, 2 + 6 * Math.sqrt(bin.threads / e.threads), `${bin.threads} threads`]), [0, 0, 1, 1])),
    card("By event", e.events.length ? `Precision and recall are those of ${positive}.` : "No thread names its event.",
      e.events.length > 0 && table(["Event", "Threads", "Macro-F1", "Precision", "Recall"],
        e.events.map((row) => [row.event, whole(row.threads), ...["macro_f1", "precision", "recall"].map((name) => estimate(row, name))]))),
  ];
}

// The evaluation's tables and curves. The confusion matrix leads to its threads.

// A test score with its 95% interval, or a dash where there is none. U+2060 keeps it on one line.
const estimate = (owner, name, digits = 2) =>
  owner[name] == null ? "–" : `${fixed(owner[name], digits)} (${owner.intervals[name].map((end) => fixed(end)).join("\u2060–\u2060")})`;

function chart(across, up, line, dots, guide) {
  const x = (value) => 44 + 286 * value, y = (value) => 185 - 177 * value;
  const segment = ([x1, y1, x2, y2], more) => svg("line", { x1: x(x1), y1: y(y1), x2: x(x2), y2: y(y2), ...more });
  const grid = [0, 0.25, 0.5, 0.75, 1].flatMap((tick) => [
    segment([0, tick, 1, tick]), segment([tick, 0, tick, 1]),
    svg("text", { x: x(tick), y: 199 }, `${tick}`), svg("text", { x: 29, y: y(tick) + 4 }, `${tick}`),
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

// `Detector.report` may be given the evaluation of other threads than those that it lists.
function isOfListed(confusion) {
  const counts = confusion.map((cells) => cells.map(() => 0));
  for (const { truth, said } of report.threads.filter(isTested)) counts[truth][said]++;
  return `${counts}` === `${confusion}`;
}

function evaluationCards({ evaluation: e, labels, positive }) {
  const card = (title, caption, body) => html("div", { class: "card" }, html("h2", {}, title), body, note(caption));
  const isListed = isOfListed(e.confusion);
  const leading = (text, place) => (isListed ? html("a", { href: linkTo(place) }, text) : text);
  const own = e.classes[positive], share = own.threads / e.threads;
  const leftOut = Object.entries(e.left_out).filter(([, n]) => n).map(([why, n]) => `${whole(n)} ${why.replaceAll("_", " ")}`);
  return [
    card(`Macro-F1 ${estimate(e, "macro_f1", 3)} on ${whole(e.threads)} threads`,
      `Micro-F1 ${estimate(e, "micro_f1", 3)}. Brackets hold 95% intervals; a dash is undefined, or rests on too few threads. Left out: ${leftOut.join(", ") || "none"}.`,
      table(["Label", "Precision", "Recall", "F1", "Threads"], labels.map((label) => {
        const c = e.classes[label];
        return [label, ...["precision", "recall", "f1"].map((name) => estimate(c, name)), whole(c.threads)];
      }))),
    card("Confusion matrix", "A row for each true label, and a column for what the model said. " +
      (isListed ? "A count leads to its threads." : "It counts other threads than those listed in this report."),
      table(["Label", ...labels.map((label) => `said ${label}`)], e.confusion.map((cells, truth) =>
        [labels[truth], ...cells.map((count, said) => (count ? leading(whole(count), { show: cellName(truth, said) }) : "0"))]))),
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
        e.events.map((row) => [leading(row.event, { event: row.event }), whole(row.threads), ...["macro_f1", "precision", "recall"].map((name) => estimate(row, name))]))),
  ];
}

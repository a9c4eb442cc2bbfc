// CSV files, written as runtime/tabular.py writes them. Both work as a --labels file.

function csvCell(value) {
  let text = `${value ?? ""}`.replace(/\p{Cs}/gu, (half) => `\\u${half.charCodeAt(0).toString(16)}`);
  if (typeof value === "string" && /^[\s\x1c-\x1f\x85]*[=+\-@＝＋－＠]/.test(text)) text = `'${text}`;  // or it would run as a formula
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

// Without the byte order mark, Excel reads UTF-8 as a local code page.
const csv = (rows) => `\ufeff${rows.map((cells) => `${cells.map(csvCell).join(",")}\r\n`).join("")}`;

function download(name, rows) {
  const href = URL.createObjectURL(new Blob([csv(rows)], { type: "text/csv;charset=utf-8" }));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// By the text, --labels finds a thread whose id a spreadsheet has rounded, and refuses other data.
function downloadVerdicts() {
  const texts = new Map(report.threads.map(({ id, excerpt }) => [id, excerpt]));
  download("verdicts.csv", [["id", "label", "text"], ...[...verdicts].map(([id, label]) => [id, label, texts.get(id)])]);
  source.noteDownload();
  drawTally();
}

// `label` is the reviewer's, never the model's, so that no one trains on predictions by mistake.
function downloadList() {
  download("threads.csv", [
    ["id", "label", "score", "predicted", "event", "story", "text"],
    ...list.threads.map((thread) =>
      [thread.id, verdicts.get(thread.id), +thread.score.toFixed(6), report.labels[thread.said], thread.event, thread.story, thread.excerpt]),
  ]);
}

// The report: its threads in order of score, their events and stories, and the lines about them.

const report = { threads: [] };  // filled from `source`, which is the file or the server
const isFlagged = (thread) => report.labels[thread.said] === report.positive;
// A model of posts lists each with its subgraph, in which the others are not all replies.
const isPost = (thread) => thread.sourcePlace != null;
const othersIn = (thread) => (isPost(thread) ? counted(thread.size - 1, "neighbour") : counted(thread.size - 1, "reply", "replies"));
const storyOf = (thread) => report.stories.get(thread.story) ?? [thread];

function grouped(field) {
  const groups = new Map();
  for (const thread of report.threads) {
    if (thread[field] != null) groups.get(thread[field])?.push(thread) ?? groups.set(thread[field], [thread]);
  }
  return new Map([...groups].sort((a, b) => b[1].length - a[1].length));
}

function takeReport(data) {
  Object.assign(report, data, { byKey: new Map() });
  const copies = new Map();  // a stream may give a thread again, with more replies
  report.threads.forEach((thread, position) => {
    const id = thread.id.replace(/\p{Cs}/gu, "\ufffd");  // as an address would hold it
    copies.set(id, (copies.get(id) ?? 0) + 1);
    thread.key = copies.get(id) > 1 ? `${id} (${copies.get(id)})` : id;
    thread.position = position;
    report.byKey.set(thread.key, thread);
  });
  Object.assign(report, { events: grouped("event"), stories: grouped("story") });
  rank();
}

function rank() {
  report.ranked = report.threads.slice().sort((a, b) => b.score - a.score);
  report.ranked.forEach((thread, index) => (thread.rank = index + 1));
  report.digits = thresholdDigits(report.ranked, report.threshold);
  const unfamiliar = report.threads.filter((thread) => thread.unfamiliar).length;
  report.isAllUnfamiliar = unfamiliar === report.threads.length;  // then it is said once, and not in every row
  say("summary",
    `${whole(report.threads.filter(isFlagged).length)} of ${counted(report.threads.length, "thread")} flagged as ${report.positive}, ` +
    `from a score of ${fixed(report.threshold, report.digits)}. Task: ${report.task}. Method: ${report.method}.` +
    (report.base_rate ? ` Base rate: ${report.base_rate}.` : ""));
  say("caveat",
    (report.task === "detection" ? "A rumour is a claim unverified when posted; it may be true. " : "") +
    (unfamiliar ? `Scores are less reliable for threads unlike the training data (${whole(unfamiliar)} here).` : ""));
}

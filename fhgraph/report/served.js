// The source of the served page: fhgraph-serve, which keeps the verdicts and learns from them.

const server = { timer: 0, picksOf: null, textsRead: null, explaining: Promise.resolve() };

async function ask(path, body) {
  const posted = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  // fetch refuses an address that holds a password, as a relative one may inherit from the page's.
  const response = await fetch(new URL(path, location.origin + location.pathname), posted)
    .catch(() => Promise.reject(new Error("the server does not answer")));
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.detail ?? `the server answered ${response.status}`);
  return answer;
}

function takeScores(threads, { scores, said, unfamiliar }) {
  const isUnfamiliar = new Set(unfamiliar);
  threads.forEach((thread, i) => Object.assign(thread, { score: scores[i], said: said[i], unfamiliar: isUnfamiliar.has(i) }));
}

// Asks what is new: seldom, unless the detector is learning.
function watch(delay) {
  clearTimeout(server.timer);
  server.timer = setTimeout(async () => {
    let state;
    try {
      const changes = saving.changes;
      state = await ask(`page/state?known=${report.version}`);
      if (state.run === report.run) takeState(state, changes === saving.changes);
      else if (!unsaved.size) location.reload();  // the server was started again, perhaps with other threads
      warn("server", state.error ? `The detector could not learn the verdicts, which are kept: ${state.error}` : "");
    } catch (error) {
      warn("server", `Scores and verdicts may be out of date: ${error.message}.`);
    }
    watch(state?.learning ? 400 : 3000);
  }, delay);
}

// Verdicts that the server listed before it acknowledged one of ours would undo that one here.
function takeState(state, hasAllVerdicts) {
  const hasScores = state.version > report.version;
  if (hasScores) {
    takeScores(report.threads, state);
    Object.assign(report, { version: state.version, threshold: state.threshold });
    rank();
  }
  if ((hasAllVerdicts && takeVerdicts(state.verdicts)) || hasScores) refresh();
  say("learning", state.learning ? "Learning…" : report.version ? "Ranked with what it has learnt from the verdicts." : "");
  source.prepare(address());
}

async function choosePicks() {
  server.picksOf = report.version;
  try {
    report.picks = (await ask("page/picks")).map((position) => report.threads[position]);
    warn("picks");
    if (address().view !== "picks") return;
    list.cursor = 0;
    refresh();
  } catch (error) {
    server.picksOf = null;
    warn("picks", `No threads could be chosen: ${error.message}.`);
  }
}

// Replies are most of the data, so they are fetched only for a search, and a part at a time.
async function readTexts() {
  let read = (server.textsRead = 0);
  try {
    while (read < report.threads.length) {
      for (const [texts, isCut] of await ask(`page/texts?start=${read}`)) {
        const thread = report.threads[read++];
        Object.assign(thread, { text: searchable(thread, texts), isCut });
      }
      server.textsRead = read;
      if (read < report.threads.length) drawListNote(address());
    }
    warn("texts");
    if (address().q) refresh();
  } catch (error) {
    server.textsRead = null;
    warn("texts", `The replies could not be searched: ${error.message}.`);
  }
}

const source = {
  whenEmpty: "There are no threads to review. Start the server as fhgraph-serve MODEL DATA. Programs can POST /predict, as /openapi.json describes.",
  async load() {
    const [data, state] = await Promise.all([ask("page/threads"), ask("page/state")]);
    takeScores(data.threads, state);
    takeVerdicts(state.verdicts);
    return { ...data, version: state.version, threshold: state.threshold };
  },
  start: () => watch(0),
  // Fetches what this view and filter need, and draws again once it has come.
  prepare({ view, q }) {
    const isSpent = report.picks?.length && report.picks.every(({ id }) => verdicts.has(id)) && !unsaved.size;
    if (view === "picks" && (server.picksOf !== report.version || isSpent)) choosePicks();
    if (q && server.textsRead === null) readTexts();
  },
  shareRead: () => (report.threads.length ? (server.textsRead ?? 0) / report.threads.length : 1),
  textsOf: (thread) => [thread.excerpt],
  // One at a time, and none for a thread that the reviewer has already passed.
  detailsOf(thread, isWanted) {
    const explain = () => isWanted() && ask(`page/thread/${thread.position}?of=${report.name}`);
    return (server.explaining = server.explaining.then(explain, explain));
  },
  async save(changes) {
    if ((await ask("page/name")) !== report.name) throw new Error("the server has other threads now");  // which may use the same ids
    await ask("verdicts", { verdicts: changes.map(([id, label]) => ({ id, label })) });
    watch(0);
  },
  whereKept: () => "saved on the server",
  noteDownload() {},
};

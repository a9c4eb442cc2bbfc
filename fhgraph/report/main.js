// Draws the page from its address, and starts it.

// The reviewer has gone somewhere: by a control, a link, Back or a reload.
function draw() {
  const place = address(), filter = linkTo(filterOf(place)), before = { start: pageStart(), thread: opened.thread };
  const isNewFilter = filter !== list.filter;
  if (isNewFilter) {
    list.filter = filter;
    source.prepare(place);
    refilter(place);
    drawControls(place);
    drawTabs(place);
  }
  const named = report.byKey.get(place.thread), index = list.threads.indexOf(named);
  const start = PAGE * Math.max(0, Math.min((parseInt(place.page) || 1) - 1, Math.ceil(list.threads.length / PAGE) - 1));
  // A phone that goes back to the list has no thread in its address, and should keep its place.
  const isBackInList = !isVisible("ranking") && !isNewFilter && start === before.start;
  if (index >= 0) list.cursor = index;
  else if (isNewFilter || (!place.thread && !isBackInList)) list.cursor = start;
  opened.thread = place.thread ? named : list.threads[list.cursor];
  if (opened.thread !== before.thread) byId("whole-story").checked = false;
  document.body.classList.toggle("reading", Boolean(place.thread) && place.view !== "evaluation");
  drawAll(place);
  if (!place.thread && !isBackInList) {
    byId("rows").scrollTop = 0;
    scrollTo(0, 0);
  } else cursorRow()?.scrollIntoView({ block: "nearest" });
}

// The scores, verdicts or texts have changed under the reviewer, whose open thread stays open.
function refresh() {
  const place = address(), start = pageStart(), passed = new Set(list.threads.slice(0, list.cursor));
  refilter(place);
  // They go on from the page's first thread that they had not passed, so none that has risen is skipped.
  const next = list.threads.findIndex((thread, index) => index >= start && !passed.has(thread));
  if (next >= 0) list.cursor = next;
  if (!place.thread) opened.thread ??= list.threads[list.cursor];
  drawAll(place);
}

function drawAll(place) {
  byId("evaluation").hidden = place.view !== "evaluation";
  byId("review").hidden = place.view === "evaluation";
  drawList(place);
  drawMarking();
  drawThread(place);
}

function drawTabs(place) {
  if (!byId("tabs").children.length) put("tabs", [...views()].map(([view, title]) => html("a", { href: linkTo({ view }) }, title)));
  [...views().keys()].forEach((view, i) => (byId("tabs").children[i].ariaCurrent = view === place.view ? "page" : null));
  byId("tabs").hidden = views().size < 2;
}

async function start() {
  takeReport(await source.load());
  if (report.evaluation) put("evaluation", evaluationCards(report));
  const clicks = {
    skip: toThread, close: toList, previous: () => step(-1), next: () => step(1), earlier: () => turnPage(-1), later: () => turnPage(1),
    "download-verdicts": downloadVerdicts, "download-list": downloadList,
  };
  for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", action);
  listenToControls();
  listenToMarking();
  listenToKeys();
  history.scrollRestoration = "manual";
  addEventListener("popstate", draw);
  source.start();
  draw();
}

start().catch((error) => warn("start", `The page could not start: ${error.message}.`));

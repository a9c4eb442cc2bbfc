// The list of matching threads. Only one page of rows is built at a time.

const PAGE = 100;
// `cursor` is the reviewer's place in `threads`. A verdict or new scores may move the open thread away from it.
const list = { threads: [], terms: [], unseen: 0, cursor: 0, filter: null };
const pageStart = () => list.cursor - (list.cursor % PAGE);

function refilter(place) {
  list.terms = termsOf(place.q);
  Object.assign(list, filtered(place, list.terms));
  list.cursor = Math.max(0, Math.min(list.cursor, list.threads.length - 1));
}

function tags(thread, ...more) {
  const tag = (text, kind = "") => html("span", { class: `tag ${kind}`, dir: "auto" }, text);
  const said = report.labels[thread.said], story = storyOf(thread).length;
  return html("span", { class: "tags" },
    verdicts.has(thread.id) && tag(`✓ ${verdicts.get(thread.id)}`, "verdict"),
    isFlagged(thread) ? tag("flagged", "up") : report.labels.length > 2 && tag(`model: ${said}`),
    thread.label != null && tag(`labelled ${thread.label}`),
    thread.unfamiliar && !report.isAllUnfamiliar && tag("unlike training", "warn"),
    thread.unreadable && tag("unreadable", "warn"),
    thread.sourceMissing && tag("source missing", "warn"),
    [thread.seen && "seen in training", thread.event && highlighted(thread.event), othersIn(thread),
      story > 1 && `story of ${whole(story)}`, ...more].filter(Boolean).map((fact) => html("bdi", { class: "fact" }, fact)));
}

function row(thread, index, place) {
  const level = html("span", {});
  level.style.width = `${100 * thread.score}%`;
  const isFurtherOn = list.terms.length > 0 && !hasAll(searchable(thread, [thread.excerpt]), list.terms);
  const link = html("a", {
    class: isFlagged(thread) ? "row flagged" : "row",
    href: linkTo({ ...filterOf(place), thread: thread.key }),
    "aria-current": thread === opened.thread ? "true" : null,
    tabindex: index === list.cursor ? 0 : -1,  // the list is one stop for Tab; the arrows move within it
    click(event) {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      go({ thread: thread.key, page: "" });
      if (!event.detail || !isVisible("ranking")) byId("detail").focus();  // by Enter, or on a phone
    },
  },
  html("span", { class: "rank" }, whole(thread.rank)),
  html("span", { class: "score" }, scoreText(thread.score), html("span", { class: "bar" }, level)),
  html("span", {}, html("span", { class: "excerpt", dir: "auto" }, highlighted(thread.excerpt || "(no text)")),
    tags(thread, thread.stance?.counts.deny && counted(thread.stance.counts.deny, "denial"),
      thread.factChecks?.length && "like a fact check", isFurtherOn && html("mark", {}, "matches further on"))));
  const isFirstBelow = !place.view && index > 0 && isFlagged(list.threads[index - 1]) && !isFlagged(thread);
  return html("li", {}, isFirstBelow && html("p", { class: "threshold" }, `Below ${fixed(report.threshold, report.digits)}: not flagged`), link);
}

function emptyText(place) {
  if (!report.threads.length) return source.whenEmpty;
  if (place.view === "picks" && !report.picks) return "Choosing…";
  return `No thread matches.${place.q ? " Search finds whole words; end one with * to find its start." : ""}`;
}

function drawList(place) {
  const start = pageStart(), shown = list.threads.slice(start, start + PAGE), total = list.threads.length;
  const hadFocus = byId("list").contains(document.activeElement);
  put("list", shown.map((thread, i) => row(thread, start + i, place)), !total && html("li", { class: "empty soft" }, emptyText(place)));
  if (hadFocus) cursorRow()?.focus({ preventScroll: true });
  say("count", `${whole(total)} of ${whole(report.threads.length)}`);
  say("range", `${whole(start + 1)}–${whole(start + shown.length)}`);
  byId("pages").hidden = total <= PAGE;
  byId("earlier").disabled = !start;
  byId("later").disabled = start + PAGE >= total;
  byId("download-list").disabled = !total;
  drawListNote(place);
}

function drawListNote(place) {
  const isSearching = list.terms.length > 0, read = source.shareRead();
  say("list-note", [
    place.view === "picks" && "Verdicts on these should teach the detector most. They are chosen again as it learns.",
    place.show === "denied" && report.threads.some(({ isBrief }) => isBrief) && "Stance was read only for the top of the ranking.",
    isSearching && read < 1 && `Only the sources' openings were searched so far. Reading the replies: ${Math.floor(100 * read)}%.`,
    isSearching && read === 1 && list.unseen && `Search saw only part of ${counted(list.unseen, "long thread")} that did not match.`,
  ].filter(Boolean).join(" "));
}

const cursorRow = () => byId("list").querySelector("[tabindex='0']");
const turnPage = (by) => go({ thread: "", page: `${pageStart() / PAGE + 1 + by}` });

function step(by) {
  // Where the open thread has left the cursor's place, the one now there has not been read yet.
  const isThere = list.threads[list.cursor] === opened.thread && isVisible("thread");
  const thread = list.threads[list.cursor + (isThere || by < 0 ? by : 0)];
  if (thread) go({ thread: thread.key, page: "" }, "stepping");
}

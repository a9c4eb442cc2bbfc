// Which threads a filter lets through, and the controls that show it.

const MOST_OPTIONS = 200;  // events or stories in a menu, the largest first

// As in the confusion matrix: labelled, real, and new to the model, which may have learnt a verdict.
const isTested = (thread) => thread.truth != null && !(report.canLearn && verdicts.has(thread.id));
const isTrulyPositive = (thread) => report.labels[thread.truth] === report.positive;
const cellName = (truth, said) => `cell-${truth}-${said}`;

// Each kind is offered once some thread has what it `needs`; a cell of the matrix, only by its link.
function kinds() {
  const always = () => true, labelled = (thread) => thread.truth != null, inStory = (thread) => storyOf(thread).length > 1;
  const kind = (title, test, needs = test) => ({ title, test, needs });
  return report.kinds ??= new Map([
    ["", kind("All threads", always)],
    ["flagged", kind("Flagged", isFlagged, always)],
    ["clear", kind("Not flagged", (thread) => !isFlagged(thread), always)],
    ["unmarked", kind("No verdict yet", (thread) => !verdicts.has(thread.id), always)],
    ["marked", kind("With a verdict", (thread) => verdicts.has(thread.id), always)],
    ["stories", kind("One of each story", always, inStory)],
    ["checked", kind("Like a fact check", (thread) => thread.factChecks?.length)],
    ["denied", kind("Denied in a reply", (thread) => thread.stance?.counts.deny)],
    ["unfamiliar", kind("Unlike training", (thread) => thread.unfamiliar)],
    ["wrong", kind("All errors", (thread) => isTested(thread) && thread.truth !== thread.said, labelled)],
    ["alarms", kind("False alarms", (thread) => isTested(thread) && isFlagged(thread) && !isTrulyPositive(thread), labelled)],
    ["misses", kind("Misses", (thread) => isTested(thread) && !isFlagged(thread) && isTrulyPositive(thread), labelled)],
    ...report.labels.flatMap((label, truth) => report.labels.map((other, said) => [
      cellName(truth, said),
      kind(`Labelled ${label}, said ${other}`, (thread) => isTested(thread) && thread.truth === truth && thread.said === said, null),
    ])),
  ]);
}

// The matching threads in order, and how many others the search could not read to their end.
function filtered({ view, show, event, story }, terms) {
  const { test } = kinds().get(show), told = new Set();
  const candidates = view === "picks" ? (report.picks ?? []).filter((thread) => !verdicts.has(thread.id)) : report.ranked;
  let unseen = 0;
  const threads = candidates.filter((thread) => {
    if ((event && thread.event !== event) || (story && thread.story !== story) || !test(thread)) return false;
    if (terms.length && !hasAll((thread.text ??= searchable(thread, source.textsOf(thread))), terms)) {
      if (thread.isCut) unseen++;
      return false;
    }
    return show !== "stories" || thread.story == null || (!told.has(thread.story) && told.add(thread.story));
  });
  return { threads, unseen };
}

// The chosen value is always among the options, so that a menu shows the filter that the list has.
function drawMenu(id, chosen, offered, titleOf) {
  const values = [...new Set(["", ...offered, chosen])];
  put(id, values.map((value) => html("option", { value }, titleOf(value))));
  byId(id).value = chosen;
  byId(id).hidden = values.length < 2;
}

function drawControls(place) {
  if (byId("q").value !== place.q) byId("q").value = place.q;
  const largest = (groups, least) => [...groups.keys()].slice(0, MOST_OPTIONS).filter((name) => groups.get(name).length >= least);
  report.offered ??= [...kinds()].filter(([, { needs }]) => needs && report.threads.some(needs)).map(([name]) => name);
  drawMenu("show", place.show, report.offered, (name) => kinds().get(name).title);
  drawMenu("event", place.event, largest(report.events, 1), (name) => (name ? `${name} (${whole(report.events.get(name)?.length ?? 0)})` : "All events"));
  drawMenu("story", place.story, largest(report.stories, 2), (name) => {
    const threads = report.stories.get(name) ?? [];
    return name ? `${[...(threads[0]?.excerpt ?? name)].slice(0, 40).join("")}… (${whole(threads.length)})` : "All stories";
  });
  byId("clear").hidden = !(place.q || place.show || place.event || place.story);
  byId("clear").href = linkTo({ view: place.view });
}

function listenToControls() {
  const menus = ["show", "event", "story"];
  const choose = (step) => go({ ...Object.fromEntries(["q", ...menus].map((name) => [name, byId(name).value])), thread: "", page: "" }, step);
  let pause, isByPointer;
  // A menu would take the page's keys for itself, so one chosen by pointer hands the focus to the list.
  for (const name of menus) {
    fill(byId(name), {
      pointerdown: () => (isByPointer = true),
      keydown: () => (isByPointer = false),
      change() {
        choose();
        if (isByPointer) cursorRow()?.focus({ preventScroll: true });
      },
    }, []);
  }
  byId("q").addEventListener("input", () => {
    clearTimeout(pause);
    if (report.threads.length < 10_000) choose("typing");
    else pause = setTimeout(() => choose("typing"), 200);  // a search at each letter would slow the typing
  });
}

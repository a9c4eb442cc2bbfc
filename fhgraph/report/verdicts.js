// The reviewer's verdicts: giving, undoing and saving them. A change is a Map of id to label, or to null.

const verdicts = new Map();
const unsaved = new Map();  // changes that `source` has not acknowledged; they are tried until it does
const undoable = [];
const saving = { isBusy: false, retry: 0, changes: 0 };
const SAVED_TOGETHER = 2000;
// The class to flag comes first, so that 1 means the same with every model.
const choices = () => [report.positive, ...report.labels.filter((label) => label !== report.positive)];

function apply(changes) {
  for (const [id, label] of changes) label === null ? verdicts.delete(id) : verdicts.set(id, label);
}

// What `source` holds, which another tab or another reviewer may have added to. True if that is news.
function takeVerdicts(stored) {
  const before = new Map(verdicts);
  verdicts.clear();
  apply([...stored, ...unsaved]);
  return before.size !== verdicts.size || [...before].some(([id, label]) => verdicts.get(id) !== label);
}

async function save() {
  if (saving.isBusy) return;
  saving.isBusy = true;
  clearTimeout(saving.retry);
  try {
    while (unsaved.size) {
      const sent = [...unsaved].slice(0, SAVED_TOGETHER);
      await source.save(sent);
      for (const [id, label] of sent) if (unsaved.get(id) === label) unsaved.delete(id);
      saving.changes++;
    }
    warn("saving");
  } catch (error) {
    warn("saving", `${counted(unsaved.size, "verdict is", "verdicts are")} not saved: ${error.message}. Download your verdicts before you leave this page.`);
    saving.retry = setTimeout(save, 3000);
  }
  saving.isBusy = false;
  drawTally();
}

function change(changes) {
  apply(changes);
  for (const [id, label] of changes) unsaved.set(id, label);
  byId("whole-story").checked = false;
  refilter(address());
  save();
}

function mark(label) {
  const { thread } = opened, place = address();
  if (!thread || !isVisible("marking")) return;
  const threads = byId("whole-story").checked ? storyOf(thread) : [thread];
  if (label === null && !threads.some(({ id }) => verdicts.has(id))) return;
  const what = threads.length > 1 ? `the ${whole(threads.length)} threads of the story` : thread.id;
  undoable.push({ what, place: { ...filterOf(place), thread: thread.key }, before: new Map(threads.map(({ id }) => [id, verdicts.get(id) ?? null])) });
  const ahead = list.threads.slice(list.cursor);
  change(new Map(threads.map(({ id }) => [id, label])));
  const next = label === null ? null : ahead.find(({ id }) => !verdicts.has(id));
  say("last", label === null ? `Withdrew the verdict on ${what}.` : `Marked ${what} as ${label}.${next ? "" : " No later thread lacks a verdict."}`);
  go({ thread: (next ?? thread).key, page: "" }, "stepping");
}

function undo() {
  if (!undoable.length) return;
  const { what, place, before } = undoable.pop();
  change(before);
  say("last", `Undid the change to ${what}.`);
  go({ ...place, page: "" }, "stepping");
}

function drawTally() {
  const count = counted(verdicts.size, "verdict");
  if (unsaved.size) say("tally", `${count}, ${problems.get("saving") ? "not all saved" : "saving…"}`);
  else say("tally", verdicts.size ? `${count}, ${source.whereKept()}` : "No verdicts yet");
  byId("download-verdicts").disabled = !verdicts.size;
}

// The buttons are made once and changed in place, so that one keeps the focus from thread to thread.
function drawMarking() {
  const { thread } = opened, given = verdicts.get(thread?.id), size = thread ? storyOf(thread).length : 0;
  choices().forEach((label, i) => {
    byId("labels").children[i].setAttribute("aria-pressed", label === given);
    byId("labels").children[i].disabled = !thread;
  });
  byId("withdraw").hidden = given === undefined;
  byId("story-choice").hidden = size < 2;
  say("story-size", `Whole story (${whole(size)} threads)`);
  byId("undo").hidden = !undoable.length;
  drawTally();
}

function listenToMarking() {
  // The second click of a double click would fall on the next thread, unread.
  put("labels", choices().map((label, i) => html("button", { type: "button", "aria-keyshortcuts": i < 9 ? i + 1 : null, click: (event) => event.detail > 1 || mark(label) },
    i < 9 && html("kbd", { "aria-hidden": true }, `${i + 1}`), html("bdi", {}, label))));
  byId("withdraw").addEventListener("click", () => mark(null));
  byId("undo").addEventListener("click", undo);
  addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
}

// The keyboard. page.html lists the keys for the reviewer.

function toList() {
  if (!isVisible("ranking")) go({ thread: "", page: pageStart() ? `${pageStart() / PAGE + 1}` : "" });
  cursorRow()?.focus();
}

function toThread() {
  if (!isVisible("thread")) go({ view: address().view === "picks" ? "picks" : "", thread: opened.thread?.key ?? "" });
  byId("detail").focus();
}

function actionFor({ key, target, repeat, ctrlKey, metaKey, altKey }) {
  if (byId("keys").matches(":popover-open")) return key === "?" ? () => byId("keys").hidePopover() : null;
  if (target === byId("q")) return key === "Enter" || key === "ArrowDown" ? toList : null;
  if (target.tagName === "SELECT" || altKey) return null;
  if (ctrlKey || metaKey) return key === "z" && !repeat ? undo : null;
  const moves = { j: 1, k: -1, ...(byId("list").contains(target) && { ArrowDown: 1, ArrowUp: -1 }) };
  if (Object.hasOwn(moves, key)) return () => step(moves[key]);
  // A key held down must not mark thread after thread, nor Enter press a verdict's button again.
  if (repeat) return key === "Enter" ? () => {} : null;
  if (/^[1-9]$/.test(key) && key <= report.labels.length) return () => mark(choices()[key - 1]);
  return {
    0: () => mark(null),
    u: undo,
    s: () => isVisible("story-choice") && byId("whole-story").click(),
    "/": () => { toList(); byId("q").select(); byId("q").focus(); },
    "?": () => byId("keys").showPopover(),
    Escape: toList,
  }[key];
}

function listenToKeys() {
  addEventListener("keydown", (event) => {
    const action = !event.isComposing && !byId("review").hidden && actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}

// The source of a single file: its threads are in the page, and verdicts are kept in the browser.

// Browsers give all local files one store, so each item's name begins with this report's own.
// A verdict is an item to itself, so that two tabs cannot overwrite each other's.
const itemPrefix = () => `fhgraph/${report.name}/`;
const pendingItem = () => `fhgraph/${report.name}`;  // present while some change has not been downloaded

function readVerdicts() {
  const names = Object.keys(localStorage).filter((name) => name.startsWith(itemPrefix()));
  return takeVerdicts(names.sort().map((name) => [name.slice(itemPrefix().length), localStorage.getItem(name)]));
}

const source = {
  whenEmpty: "This report has no threads.",
  load: async () => JSON.parse(byId("data").textContent),
  start() {
    try {
      readVerdicts();
      addEventListener("storage", () => (readVerdicts() ? refresh() : drawTally()));
    } catch {
      warn("saving", "This browser does not let the page keep verdicts. Download them before you leave it.");
    }
  },
  prepare() {},
  shareRead: () => 1,
  textsOf: (thread) => thread.posts.map(([, text]) => text),
  detailsOf: async (thread) => thread,
  async save(changes) {
    try {
      localStorage.setItem(pendingItem(), "not downloaded");
      for (const [id, label] of changes) {
        label === null ? localStorage.removeItem(itemPrefix() + id) : localStorage.setItem(itemPrefix() + id, label);
      }
    } catch {
      throw new Error("this browser's storage is full or turned off");
    }
  },
  whereKept: () => (localStorage.getItem(pendingItem()) ? "only in this browser" : "downloaded"),
  noteDownload: () => unsaved.size || localStorage.removeItem(pendingItem()),
};

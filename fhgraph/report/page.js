// The ranked list, its filter, and the chosen thread. Only a page of rows is built at a time.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const PAGE = 100;
const isFlagged = (thread) => thread.label === data.positive;
const KINDS = {
  all: () => true,
  flagged: isFlagged,
  clear: (thread) => !isFlagged(thread),
  unfamiliar: (thread) => thread.unfamiliar,
  wrong: (thread) => thread.isWrong,
};
let matching = [];

function tags(thread) {
  const tag = (text, kind = "") => html("span", { class: `tag ${kind}`, dir: "auto" }, text);
  return html("span", { class: "tags" },
    isFlagged(thread) && tag(`flagged: ${thread.label}`, "up"),
    !isFlagged(thread) && data.labels.length > 2 && tag(`model: ${thread.label}`),
    thread.truth && tag(`labelled ${thread.truth}`),
    thread.seen && tag("seen in training"),
    thread.unfamiliar && tag("unlike training", "warn"),
    thread.unreadable && tag("unreadable", "warn"),
    thread.sourceMissing && tag("source missing", "warn"),
    thread.event && tag(thread.event),
    html("span", {}, thread.size === 2 ? "1 reply" : `${whole(thread.size - 1)} replies`));
}

function row(thread) {
  const level = html("span", {});
  level.style.width = `${100 * thread.score}%`;
  const button = html("button", { type: "button", class: isFlagged(thread) ? "row flagged" : "row" },
    html("span", { class: "rank" }, whole(thread.rank)),
    html("span", { class: "score" }, fixed(thread.score), html("span", { class: "bar" }, level)),
    html("span", {}, html("span", { class: "excerpt", dir: "auto" }, thread.posts[0][1] || "(no text)"), tags(thread)));
  button.addEventListener("click", () => {
    document.querySelector("[aria-current]")?.removeAttribute("aria-current");
    button.setAttribute("aria-current", "true");
    show(thread);
  });
  return html("li", {}, button);
}

function show(thread) {
  const tree = layOut(thread.posts);
  const isUnread = (node) => thread.unread.includes(node.index);
  const classOf = (node) =>
    !node.index ? "source" : node.effect > 0 ? "up" : node.effect < 0 ? "down" : isUnread(node) ? "unread" : "";
  const posts = tree.order.map((node) => {
    node.element = html("li", { class: `post ${classOf(node)}`, tabindex: -1 },
      html("p", { dir: "auto" }, node.text || "(no text)"),
      node.effect !== 0 && html("small", {}, `${node.effect > 0 ? "Raises" : "Lowers"} the score by ${fixed(Math.abs(node.effect))}`));
    node.element.style.marginInlineStart = `${16 * Math.min(node.depth, 10)}px`;
    return node.element;
  });
  const note = (text, kind = "soft") => html("p", { class: kind }, text);
  byId("detail").replaceChildren(html("div", {},
    html("h2", {}, `Score ${fixed(thread.score)} · thread `, html("bdi", {}, thread.id)),
    tags(thread),
    thread.unreadable && note("This thread is empty, or in a script that the model cannot read. Its score says nothing of it.", "notice"),
    thread.sourceMissing && note("The source is not in the data. A reply stands in for it, so this score says nothing of the original post.", "notice"),
    thread.size > 1 && drawTree(tree, classOf, (node) => node.element.focus()),
    thread.size > 1 && note(tree.nodes.some((node) => node.effect)
      ? "Coloured replies moved the score, as measured by scoring the thread without each."
      : "No single reply moves the score by 0.01 or more."),
    html("ol", {}, ...posts),
    thread.repliesRead < thread.size - 1 && note(`The model read ${whole(thread.repliesRead)} of ${whole(thread.size - 1)} replies; the others are grey.`),
    thread.size > posts.length && note(`${whole(thread.size - posts.length)} later replies are not shown.`),
    thread.unfamiliar && note("This thread is unlike those the model was trained on, so its score is less reliable."),
    thread.nearest && note(`Nearest training threads: ${thread.nearest.join(", ")}`)));
  byId("detail").scrollTop = 0;
}

function showMore() {
  const shown = byId("list").children.length;
  byId("list").append(...matching.slice(shown, shown + PAGE).map(row));
  byId("more").hidden = shown + PAGE >= matching.length;
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const textOf = (thread) =>
    (thread.text ??= [thread.id, thread.event, ...thread.posts.map((post) => post[1])].join("\n").toLowerCase());
  matching = data.threads.filter((thread) => KINDS[byId("kind").value](thread) && words.every((word) => textOf(thread).includes(word)));
  byId("count").textContent = `${whole(matching.length)} of ${whole(data.threads.length)}`;
  byId("list").replaceChildren();
  byId("detail").replaceChildren(html("p", { class: "soft" }, "No thread matches."));
  showMore();
  document.querySelector(".row")?.click();
}

data.threads.forEach((thread, index) => (thread.rank = index + 1));
const unfamiliar = data.threads.filter(KINDS.unfamiliar).length;
byId("summary").textContent =
  `${whole(data.threads.filter(isFlagged).length)} of ${whole(data.threads.length)} threads flagged as ${data.positive}, ` +
  `from a score of ${fixed(data.threshold)}. Task: ${data.task}. Method: ${data.method}.` +
  (data.base_rate ? ` Base rate: ${data.base_rate}.` : "");
byId("caveat").textContent =
  (data.task === "detection" ? "A rumour is a claim unverified when posted; it may be true. " : "") +
  (unfamiliar ? `Scores are less reliable for threads unlike the training data (${whole(unfamiliar)} here).` : "");
if (data.evaluation) {
  byId("evaluation").append(...evaluationCards(data));
  byId("evaluation").hidden = false;
} else {
  document.querySelector("option[value=wrong]").remove();
}
byId("search").addEventListener("input", filter);
byId("kind").addEventListener("change", filter);
byId("more").addEventListener("click", showMore);
filter();

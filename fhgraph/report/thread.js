// The open thread: its source, the evidence, and its replies.

const opened = { thread: null, details: null, drawn: null };

function showPost(node) {
  node.element.focus({ preventScroll: true });
  node.element.scrollIntoView({ block: "center" });
}

function reply(node, { stance, sourcePlace }) {
  const isAmong = (found) => found?.some(([index]) => index === node.index);
  const remarks = [
    sourcePlace > 0 && node.index === 1 && "The post that it answers", node.index === sourcePlace && "Its thread's source",
    node.effect && `${node.effect > 0 ? "Raises" : "Lowers"} the log-odds by ${fixed(Math.abs(node.effect))}`,
    isAmong(stance?.denials) && "Denies", isAmong(stance?.questions) && "Asks",
  ].filter(Boolean);
  node.element = html("li", { class: `post ${node.kind}`, tabindex: -1, "aria-level": node.depth },
    html("p", { dir: "auto" }, highlighted(node.text || "(no text)")),
    remarks.length > 0 && html("small", {}, remarks.join(" · ")));
  node.element.style.setProperty("--depth", Math.min(node.depth - 1, 8));
  return node.element;
}

function replies(thread, tree) {
  const count = thread.size - 1, hidden = thread.size - tree.nodes.length;
  return count > 0 && section("replies", othersIn(thread),
    count > 1 && drawTree(tree, Math.max(byId("detail").clientWidth - 36, 280), showPost),
    thread.repliesRead < count &&
      note(thread.repliesRead ? `The model read ${whole(thread.repliesRead)} of them; the others are grey.` : "The score is from the source alone."),
    html("ol", {}, tree.order.slice(1).map((node) => reply(node, thread))),
    hidden > 0 && note(`${counted(hidden, "later reply is", "later replies are")} not shown.`));
}

function heading(thread) {
  return [
    html("h2", { class: isFlagged(thread) ? "flagged" : "" },
      "Score ", html("span", { class: "score" }, scoreText(thread.score)), " ", html("bdi", { class: "soft" }, highlighted(thread.id))),
    html("div", { id: "open-tags" }, tags(thread)),
  ];
}

function explained(thread) {
  const tree = layOut(thread), [first] = tree.nodes, notice = (text) => html("p", { class: "notice" }, text);
  first.element = html("div", { class: "post source", tabindex: -1 },
    html("p", { dir: "auto" }, first.text ? highlighted(first.text, phraseRanges(first.text, thread.phrases)) : "(no text)"));
  return [
    heading(thread), first.element,
    thread.unreadable && notice("This thread is empty, or in a script that the model cannot read. Its score says nothing of it."),
    thread.sourceMissing && notice("The source is not in the data. A reply stands in for it, so this score says nothing of the original post."),
    thread.unfamiliar && note("This thread is unlike those the model was trained on, so its score is less reliable."),
    report.labels.length > 2 && html("p", { id: "probabilities", class: "tags" },
      report.labels.map((label, i) => html("bdi", { class: "fact" }, `${label} ${label === report.positive ? scoreText(thread.score) : fixed(thread.probabilities[i])}`))),
    factChecks(thread), reasons(thread, tree), stances(thread, tree), replies(thread, tree), story(thread), nearest(thread),
  ];
}

// Drawn only when something in it has changed, so that a reader keeps their place and their focus.
async function drawThread(place) {
  const { thread } = opened, before = opened.drawn;
  const drawing = { thread, q: place.q, version: report.version };
  if (!thread) {
    opened.drawn = null;
    return put("detail", note(place.thread ? `No thread here has the id ${place.thread}.` : "No thread is open."));
  }
  if (before && Object.keys(drawing).every((name) => before[name] === drawing[name])) {
    return put("open-tags", tags({ ...opened.details, ...thread }));
  }
  opened.drawn = drawing;
  const show = (content) => {
    const hadFocus = byId("detail").contains(document.activeElement);
    put("detail", content);
    if (hadFocus) byId("detail").focus();
  };
  const meanwhile = (text) => show([heading(thread), html("div", { class: "post source" }, html("p", { dir: "auto" }, thread.excerpt)), note(text)]);
  if (before?.thread !== thread) {
    opened.details = null;
    meanwhile("Explaining…");
    byId("detail").scrollTop = 0;
  }
  try {
    const details = await source.detailsOf(thread, () => opened.drawn === drawing);
    if (opened.drawn !== drawing) return;
    opened.details = details;
    // The list's score is shown here too: scored alone, a thread may differ in the last digits.
    show(explained({ ...thread, ...details, score: thread.score, said: thread.said }));
  } catch (error) {
    if (opened.drawn !== drawing) return;
    opened.drawn = null;
    meanwhile(`This thread could not be explained: ${error.message}`);
  }
}

// The evidence on the open thread, a section for each kind. A section with nothing to say is null.

const direction = (effect) => (effect > 0 ? "up" : "down");
const section = (id, title, ...children) => html("section", { id }, html("h3", {}, title), children);
const item = (figure, ...children) => html("li", {}, figure, html("div", {}, children));
const figure = (text, kind = "") => html("span", { class: `figure ${kind}` }, text);
const items = (rows) => rows.length > 0 && html("ul", { class: "items" }, rows);

// Python counts characters, where JavaScript counts an emoji as two.
function phraseRanges(text, phrases) {
  const offset = (characters) => [...text].slice(0, characters).join("").length;
  return phrases.map(({ start, end, effect }) => ({
    start: offset(start), end: offset(end), tag: "span", attributes: { class: `phrase ${direction(effect)}`, title: signed(effect) },
  }));
}

// A reply's opening, which leads to its place in the thread.
const quoted = (node, lead) =>
  html("button", { type: "button", class: "quote", click: () => showPost(node) }, lead, html("bdi", {}, node.text || "(no text)"));

function reasons(thread, { nodes }) {
  const { sourceScore, phrases, unreadable, repliesRead, score, isBrief } = thread;
  if (unreadable) return null;
  const [own, others, lead] = isPost(thread) ? ["post", "neighbours", "Neighbour: "] : ["source", "replies", "Reply: "];
  const replies = nodes.filter((node) => node.effect).sort((a, b) => Math.abs(b.effect) - Math.abs(a.effect));
  const tried = [!isBrief && "phrase", repliesRead > 0 && "reply"].filter(Boolean);
  const effect = (value) => figure(signed(value), direction(value));
  return section("reasons", "What moved the score most",
    sourceScore != null && repliesRead > 0 &&
      html("p", {}, `The ${own} alone scores ${scoreText(sourceScore)}; with the ${others}, ${scoreText(score)}.`),
    items([
      ...phrases.map((phrase) => item(effect(phrase.effect), html("q", { dir: "auto" }, phrase.text))),
      ...replies.map((node) => item(effect(node.effect), quoted(node, html("span", { class: "soft" }, lead)))),
    ]),
    phrases.length + replies.length
      ? note("Only the largest effects found are named; other words and replies count too. " +
        `Each is measured by scoring without it, in log-odds: +0.7 doubles the odds of ${report.positive}.`)
      : tried.length > 0 && note(`No single ${tried.join(" or ")} that was tried moves it much.`),
    isBrief && note("Phrases and stance were read only for the top of the ranking. fhgraph-predict --explain reads them for every thread."));
}

function stances({ stance }, { nodes }) {
  if (!stance || !Object.values(stance.counts).some(Boolean)) return null;
  const names = { deny: ["denial"], query: ["question"], support: ["in support", "in support"], comment: ["comment"] };
  const clearest = (found, word) => found.map(([index, probability]) =>
    item(html("span", { class: "figure word", title: `Probability ${fixed(probability)}` }, word), quoted(nodes[index])));
  return section("stance", "What the replies say",
    html("p", {}, Object.entries(names).filter(([name]) => stance.counts[name]).map(([name, words]) => counted(stance.counts[name], ...words)).join(" · ")),
    items([...clearest(stance.denials, "denies"), ...clearest(stance.questions, "asks")]),
    note("As read by a stance model, which is often wrong. It does not move the score."));
}

// Any other scheme, such as javascript:, could run in the page or open a local file.
function webLink(url) {
  const parsed = /^https?:\/\//i.test(url) && URL.canParse(url) && new URL(url);
  return parsed ? html("a", { href: parsed.href, target: "_blank", rel: "noopener noreferrer" }, parsed.hostname) : html("bdi", {}, url);
}

function factChecks({ factChecks: found }) {
  if (!found) return null;
  return section("fact-checks", "Fact checks of similar claims",
    items(found.map(({ id, claim, score, title, verdict, url }) => item(figure(fixed(score)),
      html("p", { dir: "auto" }, claim),
      html("p", { class: "tags" }, verdict && html("strong", { class: "tag", dir: "auto" }, `Rated: ${verdict}`),
        html("bdi", { class: "fact" }, title || id), url && html("span", { class: "fact" }, webLink(url)))))),
    note(found.length ? "A post that debunks a claim matches it too, so read both. The figure is the match's strength." : "None matches."));
}

function story(thread) {
  const threads = storyOf(thread);
  if (threads.length < 2) return null;
  const others = threads.filter((other) => other.key !== thread.key).sort((a, b) => a.rank - b.rank).slice(0, 3);
  return section("same-story", "The same story",
    items(others.map((other) => item(figure(scoreText(other.score)),
      html("a", { class: "quote", dir: "auto", href: linkTo({ story: other.story, thread: other.key }) }, other.excerpt || "(no text)")))),
    note(html("a", { href: linkTo({ story: thread.story }) }, `List its ${whole(threads.length)} threads`),
      ". They are grouped by their text, so one may deny what the others claim."));
}

function nearest({ nearest: found }) {
  if (!found) return null;
  return section("nearest", "Nearest training threads",
    items(found.map(({ id, label, similarity }) => {
      const listed = report.byKey.get(id);  // other data may use the same ids, and is then not seen
      const isSame = listed && (listed.seen || (report.canLearn && verdicts.has(id)));
      return item(figure(fixed(similarity)), html("p", { class: "tags" }, label != null && html("span", { class: "tag", dir: "auto" }, label), html("bdi", {}, id)),
        isSame && html("a", { class: "quote", dir: "auto", href: linkTo({ thread: id }) }, listed.excerpt || "(no text)"));
    })),
    note(found.length ? "The figure is their similarity." : "None is near."));
}

// A thread's posts as a tree, and its picture.

// Posts in reading order, each before its replies, with its depth and its place across the tree.
function layOut({ posts, unread, repliesRead }) {
  const nodes = posts.map(([parent, text, effect], index) => {
    const kind = !index ? "source" : effect > 0 ? "up" : effect < 0 ? "down" : repliesRead && unread.includes(index) ? "unread" : "";
    return { index, parent, text, effect, kind, below: [] };
  });
  for (const node of nodes.slice(1)) nodes[node.parent].below.push(node);
  const order = [];
  let leaves = 0;
  (function visit(node, depth) {
    order.push(Object.assign(node, { depth }));
    node.below.forEach((child) => visit(child, depth + 1));
    node.across = node.below.length ? (node.below[0].across + node.below.at(-1).across) / 2 : leaves++;
  })(nodes[0], 0);
  return { nodes, order, leaves };
}

// Places near those wanted, which are in order, but `room` apart and within the width.
function spacedOut(wanted, room, width) {
  const places = [];
  for (const x of wanted) places.push(Math.max(x, (places.at(-1) ?? -room / 2) + room));
  return places.map((x, i) => Math.min(x, width - room * (places.length - i - 0.5)));
}

function drawTree({ nodes, leaves }, width, choose) {
  const depth = Math.max(...nodes.map((node) => node.depth));
  const step = Math.min(34, 170 / Math.max(depth, 1)), gap = Math.min(64, (width - 24) / leaves);
  const x = (node) => width / 2 + (node.across - (leaves - 1) / 2) * gap;
  const y = (node) => 10 + node.depth * step;
  const radius = Math.max(2, Math.min(5, gap / 2.5, step / 2.5));
  const edges = nodes.slice(1).map((node) =>
    svg("line", { x1: x(nodes[node.parent]), y1: y(nodes[node.parent]), x2: x(node), y2: y(node) }));
  const dots = nodes.map((node) =>
    svg("circle", { cx: x(node), cy: y(node), r: node.effect || !node.index ? radius + 2 : radius, class: node.kind, click: () => choose(node) },
      svg("title", {}, node.text)));
  // Effects stand in a row of their own under the tree, where they can cover nothing.
  const telling = nodes.filter((node) => node.effect).sort((a, b) => x(a) - x(b) || y(b) - y(a));
  const foot = 20 + depth * step, places = spacedOut(telling.map(x), 56, width);
  const effects = telling.map((node, i) => svg("g", { class: node.kind, click: () => choose(node) },
    svg("line", { x1: x(node), y1: y(node), x2: places[i], y2: foot + 10 }),
    svg("text", { x: places[i], y: foot + 23 }, signed(node.effect))));
  const frame = { class: "tree", viewBox: `0 0 ${width} ${foot + (telling.length ? 28 : 0)}`, role: "img", "aria-label": "The reply tree" };
  return svg("svg", frame, edges, effects, dots);
}

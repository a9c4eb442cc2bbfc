"use strict";
// Building elements. Data only ever enters as text nodes and attribute values.

const byId = (id) => document.getElementById(id);
// So that `condition && element` can stand among children, only nodes and text are kept.
const present = (children) => children.flat(Infinity).filter((child) => child instanceof Node || typeof child === "string");

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const put = (id, ...children) => byId(id).replaceChildren(...present(children));
const note = (...children) => html("p", { class: "soft" }, children);
const isVisible = (id) => byId(id).offsetParent !== null;

// A screen reader announces a live region whenever it is written, even with the same text.
function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

// Text in which each range, {start, end, tag, attributes}, is wrapped. Ranges may overlap.
function withRanges(text, ranges) {
  const cuts = [...new Set([0, text.length, ...ranges.flatMap(({ start, end }) => [start, end])])].sort((a, b) => a - b);
  return cuts.slice(1).map((end, i) => ranges
    .filter((range) => range.start <= cuts[i] && end <= range.end)
    .reduce((inner, { tag, attributes = {} }) => html(tag, attributes, inner), text.slice(cuts[i], end)));
}

// One standing message for each topic, until it is called again without one.
const problems = new Map();
function warn(topic, message = "") {
  if ((problems.get(topic) ?? "") === message) return;
  problems.set(topic, message);
  put("problems", [...problems.values()].filter(Boolean).map((text) => html("p", { class: "notice" }, text)));
}

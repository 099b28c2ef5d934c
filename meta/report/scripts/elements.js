// Making elements. Every string goes in as a text node, so nothing from a model or a task can act as markup.
"use strict";

const UNSAFE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

function printable(text) {
  return text.replaceAll("\r\n", "\n").replace(UNSAFE, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

// Replaces the children. Those that are false, null or undefined are skipped.
function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child !== false && child != null)
      element.append(child instanceof Node ? child : printable(String(child)));
  }
  return element;
}

function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, value);
  }
  return fill(element, children);
}

const html = (tag, attributes = {}, ...children) => dress(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byTouch = matchMedia("(pointer: coarse)").matches;
const byId = (id) => document.getElementById(id);
const link = (label, click) => html("button", { type: "button", class: "link", click }, label);
const hint = (...text) => html("p", { class: "hint" }, text);

// Each word stays whole, so that no line ends inside an option.
const commandView = (command) =>
  html(
    "pre",
    { class: "command" },
    command.split(/( )/).map((word) => (word.trim() ? html("span", {}, word) : word)),
  );

function facts(pairs) {
  const rows = pairs
    .filter(([, value]) => value)
    .map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]);
  return html("dl", { class: "facts" }, rows);
}

// Shows the first items, and more on request.
function longList(items, itemView, first) {
  const list = html("ul");
  const more = link("", () => extend(100));
  function extend(size) {
    list.append(...items.slice(list.children.length, list.children.length + size).map(itemView));
    more.hidden = list.children.length === items.length;
    fill(more, `Show more (${(items.length - list.children.length).toLocaleString("en")} left)`);
  }
  extend(first);
  return [list, more];
}

function diffView(diff) {
  const lines = diff.trimEnd().split("\n");
  const startsFile = (at) => lines[at]?.startsWith("--- a/") && lines[at + 1]?.startsWith("+++ b/");
  const rows = lines.map((line, at) => {
    if (startsFile(at - 1)) return null;
    if (startsFile(at)) return html("div", { class: "file" }, line.slice("--- a/".length));
    return html("div", { class: { "+": "added", "-": "removed", "@": "hunk" }[line[0]] ?? false }, line);
  });
  return diff ? html("div", { class: "diff" }, rows) : hint("No file was changed.");
}

const percent = (share) => `${Math.round(100 * share)}%`;
const count = (number, noun, plural = `${noun}s`) =>
  `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
const inOrder = new Intl.Collator("en", { numeric: true }).compare;
const dollars = (amount) =>
  `$${amount > 0 && amount < 0.1 ? Number(amount.toPrecision(2)) : amount.toFixed(amount % 1 ? 2 : 0)}`;

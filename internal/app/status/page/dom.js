// Elements and formats. Text reaches the document only as text nodes, never as markup.
"use strict";

const byId = id => document.getElementById(id);

// el("span.pill.ok", child...) makes an element.
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  node.append(...children.flat());
  return node;
}

// patch gives node the children of next. What is unchanged stays, and so do a selection and a tooltip in it.
function patch(node, next) {
  const wanted = [...next.childNodes];
  while (node.childNodes.length > wanted.length) node.lastChild.remove();
  wanted.forEach((want, i) => {
    const have = node.childNodes[i];
    if (!have) {
      node.append(want);
    } else if (have.isEqualNode(want)) {
      return;
    } else if (have instanceof HTMLElement && have.tagName === want.tagName && have.tagName !== "A") {
      Object.assign(have, { className: want.className, title: want.title });
      have.style.cssText = want.style.cssText;
      patch(have, want);
    } else {
      have.replaceWith(want);
    }
  });
}

const show = (id, ...children) => patch(byId(id), el("div", ...children));

// showUnlessSelected is for a table, whose rows would move under the user's selection. It says that it has paused.
function showUnlessSelected(id, ...children) {
  const selection = getSelection(), paused = !selection.isCollapsed && selection.containsNode(byId(id), true);
  byId(id).parentNode.classList.toggle("paused", paused);
  byId("paused").hidden = !document.querySelector("section.paused");
  if (!paused) show(id, ...children);
}

const code = text => el("code", text);
const pill = (tone, text) => el(`span.pill.${tone}`, text);
const none = text => el("p.none", text);
const count = n => n.toLocaleString("en");
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const alarming = n => el(n > 0 ? "span.bad" : "span", count(n));
const epoch = time => Date.parse(time) / 1000;
const clock = time => new Date(time).toLocaleTimeString("en-GB");

function span(seconds) {
  if (seconds < 120) return `${Math.max(0, Math.floor(seconds))} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} days`;
}

function duration(seconds) {
  if (seconds >= 120) return span(seconds);
  return seconds >= 1 ? `${seconds.toFixed(1)} s` : `${(seconds * 1000).toFixed(seconds < 0.01 ? 2 : 0)} ms`;
}

function bytes(n) {
  const unit = Math.min(3, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${+(n / 1024 ** unit).toFixed(1)} ${["B", "KiB", "MiB", "GiB"][unit]}`;
}

// bar covers from..to of its parent's width, which runs from 0 to 1.
function bar(tone, from, to, title = "") {
  const node = el(`i.${tone}`);
  node.style.left = `${100 * from}%`;
  node.style.width = `${100 * (to - from)}%`;
  node.title = title;
  return node;
}

// A column is "Heading" or "Heading.class".
function table(columns, rows, empty) {
  if (rows.length === 0) return none(empty);
  const parts = columns.map(column => column.split("."));
  const cell = (tag, i, content) => el(`${tag}.${parts[i][1] ?? ""}`, content);
  return el("table",
    el("tr", parts.map(([heading], i) => cell("th", i, heading))),
    rows.map(row => el("tr", row.map((content, i) => cell("td", i, content)))));
}

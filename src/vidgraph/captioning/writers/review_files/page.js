// The page's data, and what every part uses. Users' text is only ever set as text.
const byId = (id) => document.getElementById(id);
const clips = JSON.parse(byId("data").textContent), about = JSON.parse(byId("about").textContent);
const oneLine = (text) => text.replace(/[\s\x00-\x1f\x7f]+/g, " ").trim();
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function make(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

function say(message) {
  byId("message").firstChild.textContent = message;
  byId("message").hidden = !message;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))).push(item);
  return groups;
}

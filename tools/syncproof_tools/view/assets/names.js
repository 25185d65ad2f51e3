// What things are called, and how a name is shortened.

// Control characters and bidirectional overrides are spelt out, so that a name cannot hide or reorder its neighbours.
function visible(text) {
  const spelt = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, spelt);
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function nameOf(item) {
  if (item.type === "violation") return item.rule;
  if (item.type === "packet") return item.title;
  if (item.type !== "block") return item.id;
  if (item.task) return item.task.id;
  return item.entries.length === 1 ? item.entries[0].title : `${item.entries.length} barriers in one call`;
}

// For each name, the position of the first character in which it differs from the name most like it.
const turningPoints = new Map();
const labels = tasks.map((task) => task.label);
for (const given of [labels, ...[lanes, resources, tasks].map((items) => items.map((item) => item.id))]) {
  const names = [...new Set(given)].sort();
  const shared = (name, other = "") => {
    let length = 0;
    while (length < name.length && name[length] === other[length]) length++;
    return Array.from(name.slice(0, length)).length;
  };
  names.forEach((name, n) => turningPoints.set(name, Math.max(shared(name, names[n - 1]), shared(name, names[n + 1]))));
}

// At most `count` characters of a name: its start, and the part that tells it from others, which is mostly its end.
function shortened(name, count) {
  const all = name.length > count ? Array.from(name) : [];
  if (all.length <= count) return name;
  const head = Math.floor((count - 1) / 3);
  const tail = count - 1 - head;
  const point = turningPoints.get(name) ?? all.length;
  if (point < head || point >= all.length - tail)
    return [...all.slice(0, head), "…", ...all.slice(all.length - tail)].join("");
  const from = Math.max(head, point - Math.floor((tail - 1) / 2));
  if (from === head) return [...all.slice(0, count - 1), "…"].join("");
  return [...all.slice(0, head), "…", ...all.slice(from, from + tail - 1), "…"].join("");
}

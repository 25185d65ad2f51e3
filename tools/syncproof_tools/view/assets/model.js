// The plan as linked objects, and what is selected. Whatever can be selected has a `type`.

const plan = JSON.parse(document.getElementById("data").textContent);
const { lanes, sections, packets, blocks, tasks, resources, violations } = plan;

const state = {
  selected: null,
  related: new Set(), // drawn at full strength while the rest is dimmed
  matches: new Set(),
  lower: "lifetimes",
  origin: 0, // the time at the left edge
  scale: 1, // pixels for one unit of time
};

const duration = Math.max(1, ...sections.map((section) => section.end));
const arrows = [];

function linkModel() {
  for (const lane of lanes) Object.assign(lane, { packets: [], blocks: [] });
  for (const task of tasks) Object.assign(task, { type: "task", blocks: [], precedes: [], violations: [] });
  for (const resource of resources)
    Object.assign(resource, { type: "resource", touches: [], users: [], violations: [] });
  for (const packet of packets) Object.assign(packet, { type: "packet", blocks: [], violations: [] });
  tasks.forEach(linkTask);
  packets.forEach(linkPacket);
  blocks.forEach(linkBlock);
  blocks.forEach(linkTransfers);
  violations.forEach(linkViolation);
  resources.forEach(measureLives);
}

function linkTask(task) {
  for (const use of task.uses) {
    use.resource = resources[use.resource];
    use.resource.users.push({ task, use });
  }
  for (const dependency of task.follows) {
    dependency.task = tasks[dependency.task];
    dependency.task.precedes.push({ task, reasons: dependency.reasons });
  }
}

function linkPacket(packet) {
  lanes[packet.lane].packets.push(packet);
  for (const [number, wait] of packet.waits.entries()) {
    wait.source = packets[wait.source];
    const deadlocked = wait.source?.end > packet.start;
    arrows.push({
      from: wait.source,
      to: packet,
      style: deadlocked ? "unmet" : wait.state,
      share: (number + 1) / (packet.waits.length + 1),
    });
  }
}

function linkBlock(block) {
  const packet = packets[block.packet];
  Object.assign(block, { type: "block", packet, lane: packet.lane, task: tasks[block.task], violations: [] });
  packet.blocks.push(block);
  lanes[block.lane].blocks.push(block);
  block.task?.blocks.push(block);
  for (const use of block.task?.uses ?? []) use.resource.touches.push({ block, sort: use.writes ? "write" : "read" });
  for (const entry of block.entries) {
    entry.resource = resources[entry.resource];
    if (entry.sort !== "barrier") entry.resource?.touches.push({ block, sort: entry.sort });
  }
  const hasEntry = (sort) => block.entries.some((entry) => entry.sort === sort);
  block.sort = block.task?.sort ?? ["ownership", "transition"].find(hasEntry) ?? "barrier";
}

function linkTransfers(block) {
  const releases = new Set();
  for (const entry of block.entries) {
    entry.release = blocks[entry.release];
    if (entry.release) releases.add(entry.release);
  }
  for (const release of releases) arrows.push({ from: release, to: block, style: "transfer" });
}

function linkViolation(violation, number) {
  const at = (spot) => spot && (blocks[spot.block] ?? packets[spot.packet]);
  Object.assign(violation, {
    type: "violation",
    number,
    tasks: violation.tasks.map((index) => tasks[index]),
    blocks: violation.blocks.map((index) => blocks[index]),
    resource: resources[violation.resource],
    place: at(violation.place),
    nearest: at(violation.nearest),
  });
  violation.marked = [...new Set([...violation.blocks, violation.place].filter(Boolean))];
  for (const item of [...violation.marked, ...violation.tasks, violation.resource]) item?.violations.push(violation);
}

// A transient resource lives from its first touch to its last, once in each frame.
function measureLives(resource) {
  resource.lives = resource.lasting
    ? [{ start: 0, end: duration }]
    : sections
        .map((_, number) => extent(resource.touches.map((t) => t.block).filter((b) => b.packet.section === number)))
        .filter(Boolean);
}

function extent(items) {
  if (!items.length) return null;
  const start = items.reduce((least, item) => Math.min(least, item.start), Infinity);
  return { start, end: items.reduce((most, item) => Math.max(most, item.end), 0) };
}

// Where something lies on the timeline.
function spotsOf(item) {
  switch (item.type) {
    case "task":
      return item.blocks.slice(0, 1);
    case "resource":
      return item.touches.map((touch) => touch.block);
    case "violation":
      return [...item.marked, item.nearest].filter(Boolean);
    default:
      return [item];
  }
}

// What stays bright while `item` is selected.
function relatedTo(item) {
  const task = item.type === "task" ? item : item.task;
  if (task) {
    const neighbours = [...task.follows, ...task.precedes].flatMap((dependency) => dependency.task.blocks);
    return [...task.blocks, ...neighbours, ...task.uses.map((use) => use.resource)];
  }
  if (item.type === "resource") return [item, ...spotsOf(item)];
  if (item.type === "violation") {
    return [...spotsOf(item).flatMap((spot) => spot.blocks ?? spot), item.resource].filter(Boolean);
  }
  return [];
}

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

linkModel();

// The plan as linked objects, and what is selected. Whatever can be selected has a `type`.

const plan = JSON.parse(document.getElementById("data").textContent);
const { lanes, sections, packets, blocks, tasks, resources, violations } = plan;

const state = {
  selected: null,
  related: new Set(), // drawn at full strength while the rest is dimmed
  arrows: new Set(), // drawn in front, while the rest stay behind
  matches: new Set(),
  match: null, // the one that was last gone to,
  violation: null, // and likewise, so that stepping goes on from there
  lower: "lifetimes",
  origin: 0, // the time at the left edge
  scale: 1, // pixels for one unit of time
};

const byId = (id) => document.getElementById(id);
const duration = Math.max(1, ...sections.map((section) => section.end));
const arrows = [];
const heaps = plan.heaps.map((heap) => ({
  ...heap,
  spans: heap.spans.map((span) => ({ ...span, resource: resources[span.resource] })),
}));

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
  task.label = plan.unchecked ? task.id.split(" > ").at(-1) : task.id; // of a recording's labels, the innermost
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
    const share = (number + 1) / (packet.waits.length + 1);
    arrows.push({ from: wait.source, to: packet, style: deadlocked ? "unmet" : wait.state, share, wait });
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
  const waitAt = ({ packet, entry }) => packets[packet].waits.find((wait) => wait.index === entry);
  Object.assign(violation, {
    type: "violation",
    number,
    tasks: violation.tasks.map((index) => tasks[index]),
    blocks: violation.blocks.map((index) => blocks[index]),
    resource: resources[violation.resource],
    wait: violation.nearest?.block === null ? waitAt(violation.nearest) : null,
    earlier: at(violation.earlier),
    place: at(violation.place),
    nearest: at(violation.nearest),
  });
  if (violation.earlier === violation.place) violation.earlier = null;
  violation.marked = [...new Set([violation.earlier, ...violation.blocks, violation.place].filter(Boolean))];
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

// A task runs once in each frame. Unless a frame is asked for, this is the run nearest to the middle of the view.
function runOf(task, section) {
  const middle = state.origin + axisWidth() / state.scale / 2;
  const inView = state.scale > fittingScale() ? sections.findLastIndex(({ start }) => start <= middle) : 0;
  return task.blocks.find((block) => block.packet.section === (section ?? inView)) ?? task.blocks[0];
}

// The other resources that have some of its bytes.
function sharersOf(resource) {
  return heaps.flatMap(({ spans }) => {
    const own = spans.find((span) => span.resource === resource);
    const overlaps = (span) => span !== own && span.first < own.end && own.first < span.end;
    return own ? spans.filter(overlaps).map((span) => span.resource) : [];
  });
}

// Where something lies on the timeline.
function spotsOf(item) {
  switch (item.type) {
    case "task":
      return [runOf(item)].filter(Boolean);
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

// Those that begin or end at what is selected, or at its packet.
function arrowsOf(item) {
  if (item.type === "violation") return arrows.filter((arrow) => item.wait && arrow.wait === item.wait);
  if (item.type === "resource") {
    return arrows.filter(({ to }) => to.entries?.some((entry) => entry.release && entry.resource === item));
  }
  const ends = new Set(spotsOf(item).flatMap((spot) => [spot, spot.packet ?? spot]));
  return arrows.filter(({ from, to }) => ends.has(from) || ends.has(to));
}

linkModel();

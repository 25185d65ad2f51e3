// The upper panes: a strip with the whole plan, and a lane for each queue.

const SECTION_HEIGHT = sections.length > 1 ? 20 : 0;
const LOWEST_LANE = 64;
const HIGHEST_LANE = 136;
const LARGEST_TAG = 260;
const CROWDED_SCALE = 20; // below it, arrows fade
const ARROW_STYLES = {
  planned: { colour: "wait", dashes: [] },
  emitted: { colour: "wait", dashes: [] },
  elided: { colour: "muted", dashes: [6, 4] },
  unmet: { colour: "bad", dashes: [] },
  transfer: { colour: "ownership", dashes: [2, 3] },
  violation: { colour: "bad", dashes: [] },
};

// The lanes share the pane's height. Only when that would make them too low does it scroll.
const fairShare = () =>
  Math.max(LOWEST_LANE, Math.floor((byId("queues").clientHeight - SECTION_HEIGHT) / lanes.length));
let laneHeight = HIGHEST_LANE;
const laneTop = (number) => SECTION_HEIGHT + number * laneHeight;
const packetRow = (packet) => [laneTop(packet.lane) + 6, laneHeight - 12];
const taskRow = (block) => [laneTop(block.lane) + 23, laneHeight - 33];

const overviewPane = new Pane("overview", () => 0, paintOverview);
const queuePane = new Pane("queues", () => SECTION_HEIGHT + lanes.length * (laneHeight = fairShare()), paintQueues);
document.body.style.setProperty("--queues", `min(${SECTION_HEIGHT + lanes.length * HIGHEST_LANE}px, 54vh)`);

function paintOverview(pane) {
  const boxOf = ({ start, end }, y, height) => {
    const [left, right] = [start, end].map((time) => GUTTER + MARGIN + (time / duration) * axisWidth());
    return { x: left, y, width: Math.max(1, right - left), height };
  };
  const row = (pane.height - 8) / lanes.length;
  for (const block of blocks) {
    if (block.task) pane.fill(boxOf(block, 4 + block.lane * row, row * 0.8), block.sort);
  }
  for (const item of [...blocks, ...packets]) {
    const name = state.matches.has(item.task) ? "match" : item.violations.length ? "bad" : null;
    const box = name && boxOf(item, 4 + item.lane * row, row * 0.8);
    if (box) pane.fill({ ...box, width: Math.max(box.width, 3) }, name);
  }
  const end = Math.min(duration, state.origin + axisWidth() / state.scale);
  pane.outline(boxOf({ start: state.origin, end }, 3, pane.height - 6), "accent");
  pane.clearGutter();
  pane.write(plan.unchecked ? "all frames" : "whole plan", 14, pane.height / 2, GUTTER, "muted");
}

// From the back: packets, most arrows, commands, the selection's arrows, and then all names.
function paintQueues(pane) {
  lanes.forEach((_, number) => pane.fill({ x: 0, y: laneTop(number + 1), width: pane.width, height: 1 }, "rule", 0.6));
  const inView = (items, paint) => items.map((item) => [paint(pane, item), item]).filter(([box]) => box);
  const packetBoxes = inView(packets, paintPacket);
  for (const arrow of arrows) if (!state.arrows.has(arrow)) paintArrow(pane, arrow);
  const blockBoxes = inView(blocks, paintBlock);
  for (const arrow of [...state.arrows, ...missingOrder()]) paintArrow(pane, arrow, true);
  for (const [box, item] of [...packetBoxes, ...blockBoxes]) pane.mark(box, item);
  for (const [box, packet] of packetBoxes) namePacket(pane, box, packet);
  const named = new Set(blockBoxes.filter(([box, block]) => nameBlock(pane, box, block)).map(([, block]) => block));
  pane.tags = [];
  const chosen = new Set(
    state.selected && state.selected.type !== "resource" ? spotsOf(state.selected).slice(0, 6) : [],
  );
  for (const [box, block] of blockBoxes) if (chosen.has(block) && !named.has(block)) paintTag(pane, box, block);
  if (SECTION_HEIGHT) paintSections(pane);
  pane.clearGutter();
  lanes.forEach(({ id, notes }, number) => {
    const top = laneTop(number) + 16;
    pane.context.font = `600 ${FONT}`;
    const name = pane.fit(id, GUTTER - 20, notes.some(Boolean) ? 1 : 2);
    name.forEach((line, n) => pane.letter(line, 14, top + 14 * n, "text", 1));
    pane.context.font = FONT.replace("12", "11");
    const fitting = notes.slice(0, Math.floor((laneHeight - 26) / 14));
    fitting.forEach((note, line) => pane.write(note, 14, top + 16 + 14 * line, GUTTER - 18, "muted"));
  });
}

// The titles stay at the top while the lanes scroll.
function paintSections(pane) {
  const strip = { x: 0, y: pane.top, width: pane.width, height: SECTION_HEIGHT };
  pane.fill(strip, "page");
  pane.targets.push({ box: strip });
  for (const section of sections) {
    const box = pane.boxOf(section, pane.top, pane.height);
    if (!box) continue;
    if (section.start) pane.fill({ ...box, x: xOf(section.start) - 4, width: 1 }, "muted");
    const left = Math.max(box.x, GUTTER + 6);
    pane.write(section.title, left, pane.top + 11, Math.min(box.x + box.width, pane.width) - left, "muted");
  }
}

const packetColour = (packet) => (packet.unsent ? "bad-soft" : "packet");

function paintPacket(pane, packet) {
  const box = pane.boxOf(packet, ...packetRow(packet));
  if (!box) return null;
  pane.fill(box, packetColour(packet), 1, 6);
  pane.targets.push({ box, item: packet });
  return box;
}

function namePacket(pane, box, packet) {
  const left = Math.max(box.x, GUTTER) + 6;
  const room = box.x + box.width - left - 4;
  const short = packet.number !== "" && `#${packet.number}`;
  const titles = [
    [packet.title, packet.unsent, packet.signal],
    [packet.title, packet.unsent],
    [short, packet.unsent],
    [short],
  ];
  const fits = (title) => title && pane.context.measureText(title).width <= room;
  const title = room > 18 && titles.map((parts) => parts.filter(Boolean).join(" · ")).find(fits);
  if (title) pane.letter(title, left, box.y + 9, "muted", 1, [packetColour(packet)]);
}

function paintBlock(pane, block) {
  const box = pane.boxOf(block, ...taskRow(block));
  if (!box) return null;
  const inset = block.task ? Math.min(1, box.width / 8) : Math.max(0, box.width - 7, box.width * 0.4) / 2;
  const shape = { ...box, x: box.x + inset, width: box.width - 2 * inset };
  if (block.task && shape.width >= 10) pane.paintOver(shape, block.sort, strengthOf(block), 4);
  else pane.fill(shape, block.sort, (block.task ? 1 : clamp(state.scale / 8, 0.25, 1)) * strengthOf(block), 2);
  pane.targets.push({ box, item: block });
  return shape;
}

function nameBlock(pane, box, block) {
  const strength = strengthOf(block);
  return block.task && pane.label(box, block.task.label, Math.max(0.5, strength), [block.sort, strength]);
}

// The name of something selected that is too narrow to hold it, beside it and clear of the other tags.
function paintTag(pane, box, block) {
  const wrong = state.selected.marked?.includes(block);
  if (!block.task && !wrong) return;
  const [text] = pane.fit(nameOf(block), LARGEST_TAG, 1);
  const width = pane.context.measureText(text).width + 10;
  const x = clamp(box.x + box.width / 2 - width / 2, GUTTER + 2, pane.width - width - 2);
  const tag = { x, y: box.y - 21, width, height: 17 };
  const clashes = (other) => other.x < x + width && x < other.x + other.width && Math.abs(other.y - tag.y) < 18;
  while (pane.tags.some(clashes)) tag.y += 18;
  pane.fill(tag, wrong ? "bad" : "accent", 1, 4);
  pane.letter(text, x + 5, tag.y + 9, "page", 1);
  pane.tags.push({ ...tag, text });
  pane.targets.push({ box: tag, item: block });
}

// Between the two ends of the selected violation.
function missingOrder() {
  const { type, earlier, place, marked } = state.selected ?? {};
  const [from, to] = type !== "violation" ? [] : earlier && place ? [earlier, place] : marked;
  return from?.type === "block" && to?.type === "block" && from !== to ? [{ from, to, style: "violation" }] : [];
}

// A wait leads from the end of one packet to the start of another; the rest lead from one command to another.
function paintArrow(pane, { from, to, style, share }, inFront = false) {
  const [start, end] = to.type === "packet" ? waitEnds(from, to, share) : commandEnds(from, to);
  if (Math.max(start.x, end.x) < GUTTER || Math.min(start.x, end.x) > pane.width) return;
  const isPassing = Math.min(start.x, end.x) < GUTTER && Math.max(start.x, end.x) > pane.width;
  if (isPassing && !inFront) return; // with neither end in view, it would say nothing
  const { context } = pane;
  const crowding = clamp(state.scale / CROWDED_SCALE, 0.15, 1);
  if (style === "transfer" && crowding < 0.4 && !inFront) return;
  const highlight = state.selected?.type === "violation" ? "bad" : "accent";
  context.strokeStyle = context.fillStyle = colour(inFront ? highlight : ARROW_STYLES[style].colour);
  context.globalAlpha = inFront || style === "unmet" ? 1 : crowding * (state.selected ? 0.25 : 0.8);
  context.lineWidth = inFront ? 2 : crowding < 1 ? 1 : 1.4;
  context.setLineDash(ARROW_STYLES[style].dashes);
  context.beginPath();
  context.moveTo(start.x, start.y);
  context.bezierCurveTo(start.x + start.dx, start.y + start.dy, end.x + end.dx, end.y + end.dy, end.x, end.y);
  context.stroke();

  const size = (inFront ? 8 : 4 + 3 * crowding) / Math.hypot(end.dx, end.dy);
  const [backX, backY] = [end.dx * size, end.dy * size];
  context.beginPath();
  context.moveTo(end.x, end.y);
  context.lineTo(end.x + backX - backY / 2, end.y + backY + backX / 2);
  context.lineTo(end.x + backX + backY / 2, end.y + backY - backX / 2);
  context.fill();
}

// Each end has the direction in which the curve leaves it. A packet's waits share its height, so that none hides
// another. A wait with no source in the picture comes in from above.
function waitEnds(from, to, share) {
  const middle = (packet) => laneTop(packet.lane) + laneHeight / 2;
  const end = {
    x: xOf(to.start),
    y: middle(to) + (share - 0.5) * packetRow(to)[1],
    dx: -clamp(state.scale / 3, 4, 40),
    dy: 0,
  };
  if (!from)
    return [
      { x: end.x - 5, y: laneTop(to.lane), dx: 0, dy: 20 },
      { ...end, dx: -6, dy: -10 },
    ];
  const lift = from.lane === to.lane && from.end + 0.5 < to.start ? -50 : 0;
  return [
    { x: xOf(from.end), y: middle(from), dx: -end.dx, dy: lift },
    { ...end, dy: lift },
  ];
}

function commandEnds(from, to) {
  const endAt = (block, other) => {
    const below = other.lane >= block.lane;
    const [top, height] = taskRow(block);
    const y = below ? top + height : top;
    return { x: xOf((block.start + block.end) / 2), y, dx: 0, dy: below ? 18 : -18 };
  };
  return [endAt(from, to), endAt(to, from)];
}

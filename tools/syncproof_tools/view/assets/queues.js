// The upper panes: a strip with the whole plan, and a lane for each queue.

const SECTION_HEIGHT = sections.length > 1 ? 20 : 0;
const LANE_HEIGHT = lanes.length > 3 ? 108 : 136;
const PACKET = { top: 10, height: LANE_HEIGHT - 22 };
const TASK = { top: 29, height: LANE_HEIGHT - 45 };
const CROWDED_SCALE = 20; // below it, arrows fade
const ARROW_STYLES = {
  planned: { colour: "wait", dashes: [] },
  emitted: { colour: "wait", dashes: [] },
  elided: { colour: "muted", dashes: [6, 4] },
  unmet: { colour: "bad", dashes: [] },
  transfer: { colour: "ownership", dashes: [2, 3] },
  violation: { colour: "bad", dashes: [] },
};

const laneTop = (lane) => SECTION_HEIGHT + lane * LANE_HEIGHT;
const overviewPane = new Pane("overview", () => 0, paintOverview);
const queuePane = new Pane("queues", () => laneTop(lanes.length), paintQueues);
queuePane.element.style.height = `${laneTop(lanes.length)}px`;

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

function paintQueues(pane) {
  lanes.forEach((_, lane) => pane.fill({ x: 0, y: laneTop(lane + 1), width: pane.width, height: 1 }, "rule", 0.6));
  if (SECTION_HEIGHT) for (const section of sections) paintSection(pane, section);
  for (const packet of packets) paintPacket(pane, packet);
  const painted = blocks.map((block) => [paintBlock(pane, block), block]).filter(([box]) => box);
  for (const arrow of arrows) paintArrow(pane, arrow);
  for (const [box, block] of painted) pane.mark(box, block);
  const [from, to] = state.selected?.type === "violation" ? state.selected.marked : [];
  if (from?.type === "block" && to?.type === "block") paintArrow(pane, { from, to, style: "violation" });
  pane.clearGutter();
  lanes.forEach((lane, number) => {
    const top = laneTop(number) + 22;
    pane.context.font = `600 ${FONT}`;
    pane.write(lane.id, 14, top, GUTTER - 20);
    pane.context.font = FONT.replace("12", "11");
    lane.notes.forEach((note, line) => pane.write(note, 14, top + 18 + 15 * line, GUTTER - 18, "muted"));
  });
}

function paintSection(pane, section) {
  const box = pane.boxOf(section, 0, laneTop(lanes.length));
  if (!box) return;
  if (section.start) pane.fill({ ...box, x: xOf(section.start) - 4, width: 1 }, "muted");
  pane.write(section.title, Math.max(box.x, GUTTER + 6), 12, box.width, "muted");
}

function paintPacket(pane, packet) {
  const box = pane.boxOf(packet, laneTop(packet.lane) + PACKET.top, PACKET.height);
  if (!box) return;
  pane.fill(box, packet.unsent ? "bad-soft" : "packet", 1, 6);
  const left = Math.max(box.x, GUTTER) + 6;
  const room = box.x + box.width - left - 4;
  const title = [room > 90 ? packet.title : packet.number !== "" && `#${packet.number}`, packet.unsent, room > 180 && packet.signal];
  if (room > 9 * (String(packet.number).length + 1))
    pane.write(title.filter(Boolean).join(" · "), left, box.y + 10, room, "muted");
  pane.mark(box, packet);
  pane.targets.push({ box, item: packet });
}

function paintBlock(pane, block) {
  const box = pane.boxOf(block, laneTop(block.lane) + TASK.top, TASK.height);
  if (!box) return null;
  const inset = block.task ? Math.min(1, box.width / 8) : Math.max(0, box.width - 7, box.width * 0.4) / 2;
  const shape = { ...box, x: box.x + inset, width: box.width - 2 * inset };
  const faded = block.task ? 1 : clamp(state.scale / 8, 0.25, 1);
  pane.fill(shape, block.sort, faded * strengthOf(block), block.task ? 4 : 2);
  if (block.task) pane.label(shape, block.task.id, Math.max(0.5, strengthOf(block)));
  pane.targets.push({ box, item: block });
  return shape;
}

// A wait leads from the end of one packet to the start of another; the rest lead from one command to another.
function paintArrow(pane, { from, to, style, share }) {
  const [start, end] = to.type === "packet" ? waitEnds(from, to, share) : commandEnds(from, to);
  if (Math.max(start.x, end.x) < GUTTER || Math.min(start.x, end.x) > pane.width) return;
  const { context } = pane;
  const involved = style === "violation" || [from, to].some((item) => item && item === state.selected);
  const crowding = clamp(state.scale / CROWDED_SCALE, 0.15, 1);
  if (style === "transfer" && crowding < 0.4 && !involved) return;
  context.strokeStyle = context.fillStyle = colour(
    involved && style !== "violation" ? "accent" : ARROW_STYLES[style].colour,
  );
  context.globalAlpha = involved || style === "unmet" ? 1 : crowding * (state.related.size ? 0.5 : 0.9);
  context.lineWidth = involved ? 2 : crowding < 1 ? 1 : 1.4;
  context.setLineDash(ARROW_STYLES[style].dashes);
  context.beginPath();
  context.moveTo(start.x, start.y);
  context.bezierCurveTo(start.x + start.dx, start.y + start.dy, end.x + end.dx, end.y + end.dy, end.x, end.y);
  context.stroke();

  const size = (involved ? 8 : 4 + 3 * crowding) / Math.hypot(end.dx, end.dy);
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
  const middle = (packet) => laneTop(packet.lane) + PACKET.top + PACKET.height / 2;
  const end = {
    x: xOf(to.start),
    y: middle(to) + (share - 0.5) * PACKET.height,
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
    const y = laneTop(block.lane) + TASK.top + (below ? TASK.height : 0);
    return { x: xOf((block.start + block.end) / 2), y, dx: 0, dy: below ? 18 : -18 };
  };
  return [endAt(from, to), endAt(to, from)];
}

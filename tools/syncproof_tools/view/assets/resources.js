// The lower pane: when each resource is live, or where in memory it lies meanwhile.

const ROW_HEIGHT = 20;
const HEAP_TITLE_HEIGHT = 24;
const LEAST_BAND_HEIGHT = 3;

const firstTouch = (resource) => extent(spotsOf(resource))?.start ?? duration;
const inOrderOfUse = resources
  .map((resource) => [firstTouch(resource), resource])
  .sort((left, right) => left[0] - right[0])
  .map(([, resource]) => resource);

// Those that are live somewhere in view, so that zooming in leaves no empty rows.
function rowsInView() {
  const [from, to] = [timeAt(GUTTER), timeAt(GUTTER + 2 * MARGIN + axisWidth())];
  const inView = ({ lives }) => !lives.length || lives.some((life) => life.start < to && life.end > from);
  return inOrderOfUse.filter(inView);
}

const resourcePane = new Pane(
  "resources",
  (pane) => (state.lower === "lifetimes" ? rowsInView().length * ROW_HEIGHT : layOutMemory(pane).height),
  (pane) => (state.lower === "lifetimes" ? paintLifetimes(pane) : paintMemory(pane)),
);

function paintLifetimes(pane) {
  const first = Math.floor(pane.top / ROW_HEIGHT);
  const shown = rowsInView().slice(first, first + Math.ceil(pane.height / ROW_HEIGHT) + 1);
  shown.forEach((resource, number) => paintLife(pane, resource, (first + number) * ROW_HEIGHT));
  pane.clearGutter();
  shown.forEach((resource, number) => {
    const box = { x: 6, y: (first + number) * ROW_HEIGHT + 2, width: GUTTER - 12, height: ROW_HEIGHT - 4 };
    pane.write(resource.id, 14, box.y + box.height / 2, GUTTER - 24, "text", Math.max(0.55, strengthOf(resource)));
    pane.mark(box, resource);
    pane.targets.push({ box, item: resource });
  });
}

function paintLife(pane, resource, y) {
  const strength = strengthOf(resource);
  for (const life of resource.lives) {
    const box = pane.boxOf(life, y + 3, ROW_HEIGHT - 6);
    if (!box) continue;
    pane.fill(box, "packet", Math.max(0.6, strength), 3);
    pane.targets.push({ box, item: resource });
  }
  for (const { block, sort } of resource.touches) {
    const height = sort === "read" ? 6 : 12;
    const box = pane.boxOf(block, y + (ROW_HEIGHT - height) / 2, height);
    if (!box) continue;
    const inset = block.task ? Math.min(1, box.width / 8) : Math.max(0, box.width - 4) / 2;
    const wrong = block.violations.some((violation) => violation.resource === resource);
    pane.fill({ ...box, x: box.x + inset, width: box.width - 2 * inset }, wrong ? "bad" : sort, strength, 2);
  }
}

// Each heap is cut into bands where spans begin and end. A band's height follows its size, but it never vanishes.
const allBands = heaps.flatMap((heap) => heap.bands);
const allBytes = allBands.reduce((sum, bytes) => sum + bytes, 0);

function layOutMemory(pane) {
  const spare = pane.height - heaps.length * HEAP_TITLE_HEIGHT - allBands.length * LEAST_BAND_HEIGHT - 8;
  const perByte = Math.max(spare, 160) / (allBytes || 1);
  let y = 0;
  const placed = heaps.map((heap) => {
    const edges = [(y += HEAP_TITLE_HEIGHT)];
    for (const bytes of heap.bands) edges.push((y += LEAST_BAND_HEIGHT + bytes * perByte));
    return { heap, edges };
  });
  return { placed, height: y + 8 };
}

function paintMemory(pane) {
  const { placed } = layOutMemory(pane);
  for (const { heap, edges } of placed) {
    for (const span of heap.spans) paintSpan(pane, span.resource, edges[span.first], edges[span.end]);
  }
  pane.clearGutter();
  for (const { heap, edges } of placed) {
    pane.fill({ x: 0, y: edges[0] - 1, width: pane.width, height: 1 }, "rule");
    pane.write(heap.title, 14, edges[0] - HEAP_TITLE_HEIGHT / 2, GUTTER - 18);
    let free = 0;
    edges.forEach((y, number) => {
      if (y < free) return;
      pane.write(heap.offsets[number], 22, y + (number === edges.length - 1 ? -6 : 8), GUTTER - 26, "muted");
      free = y + 30;
    });
  }
  if (!heaps.length) {
    const text =
      "This plan has no memory map: each resource has memory of its own. `syncproof compile --alias` makes one.";
    pane.write(text, GUTTER + MARGIN, 24, pane.width - GUTTER - MARGIN, "muted");
  }
}

function paintSpan(pane, resource, top, bottom) {
  for (const life of resource.lives) {
    const box = pane.boxOf(life, top + 0.5, Math.max(1, bottom - top - 1));
    if (!box) continue;
    pane.fill(box, resource.kind === "image" ? "image" : "buffer", 0.85 * strengthOf(resource), 3);
    pane.label(box, resource.id);
    pane.mark(box, resource);
    pane.targets.push({ box, item: resource });
  }
}

function showResource(resource) {
  resourcePane.paint(); // the rows, and so the length of the scroll bar, follow the time axis
  if (state.lower === "lifetimes") {
    resourcePane.scrollTo(rowsInView().indexOf(resource) * ROW_HEIGHT, ROW_HEIGHT);
    return;
  }
  for (const { heap, edges } of layOutMemory(resourcePane).placed) {
    const span = heap.spans.find((candidate) => candidate.resource === resource);
    if (span) resourcePane.scrollTo(edges[span.first], ROW_HEIGHT);
  }
}

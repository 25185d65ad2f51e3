// Selection, search, the pointer and the keyboard.

const ZOOM_STEP = 1.6;
const byId = (id) => document.getElementById(id);

function select(item, { reveal = false } = {}) {
  state.selected = item ?? null;
  state.related = new Set(item ? relatedTo(item) : []);
  showPanel(describe(item));
  if (item && reveal) bringIntoView(item);
  repaint();
}

function bringIntoView(item) {
  const spots = spotsOf(item);
  if (spots.length) {
    showStretch(extent(spots));
    queuePane.scrollTo(laneTop(spots[0].lane), LANE_HEIGHT);
  }
  const resource = item.type === "resource" ? item : item.resource;
  if (resource) showResource(resource);
}

// Selects the item `step` places from the selected one, wrapping round.
function cycle(items, step) {
  const position = items.indexOf(state.selected);
  const next = position < 0 ? Math.min(step, 0) : position + step;
  if (items.length) select(items.at(next % items.length), { reveal: true });
}

function selectNeighbour(along, across) {
  const current = state.selected && spotsOf(state.selected)[0];
  const time = current ? (current.start + current.end) / 2 : state.origin;
  const distance = (block) => Math.max(block.start - time, time - block.end, 0);
  const closest = (some) => some.reduce((best, block) => (distance(block) < distance(best) ? block : best), some[0]);
  let next;
  if (!current) {
    next = closest(blocks);
  } else if (across) {
    const busy = lanes.filter((lane, number) => lane.blocks.length && (number - current.lane) * across > 0);
    next = closest(busy.at(across > 0 ? 0 : -1)?.blocks ?? []);
  } else {
    const own = lanes[current.lane].blocks;
    next = own.includes(current) ? own[own.indexOf(current) + along] : closest(own);
  }
  if (next) select(next, { reveal: true });
}

function stepVertically(step) {
  if (document.activeElement === resourcePane.element) cycle(inOrderOfUse, step);
  else selectNeighbour(0, step);
}

function search() {
  const wanted = byId("search").value.trim().toLowerCase();
  const found = wanted ? [...tasks, ...resources].filter((item) => item.id.toLowerCase().includes(wanted)) : [];
  found.sort((left, right) => (right.id.toLowerCase() === wanted) - (left.id.toLowerCase() === wanted));
  state.matches = new Set(found);
  select(null);
  if (wanted) showPanel(describeMatches(found));
}

function clearSelection() {
  byId("search").value = "";
  search();
  queuePane.element.focus();
}

function showLower(name) {
  state.lower = name;
  for (const tab of ["lifetimes", "memory"]) {
    byId(`tab-${tab}`).setAttribute("aria-pressed", tab === name);
    byId(`key-${tab}`).hidden = tab !== name;
  }
  resourcePane.element.scrollTop = 0;
  repaint();
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  byId("theme").textContent = dark ? "Light" : "Dark";
  colours.clear();
  repaint();
}

const toggleTheme = () => setTheme(document.documentElement.dataset.theme !== "dark");
const panBy = (pixels) => moveAxis(state.origin + pixels / state.scale);

const KEY_ACTIONS = {
  ArrowLeft: (event) => (event.shiftKey ? panBy(-axisWidth() / 3) : selectNeighbour(-1, 0)),
  ArrowRight: (event) => (event.shiftKey ? panBy(axisWidth() / 3) : selectNeighbour(1, 0)),
  ArrowUp: () => stepVertically(-1),
  ArrowDown: () => stepVertically(1),
  "+": () => zoom(ZOOM_STEP),
  "=": () => zoom(ZOOM_STEP),
  "-": () => zoom(1 / ZOOM_STEP),
  0: () => moveAxis(0, 0),
  n: () => cycle(violations, 1),
  p: () => cycle(violations, -1),
  m: () => showLower(state.lower === "memory" ? "lifetimes" : "memory"),
  t: toggleTheme,
  "/": () => byId("search").select(),
  Escape: clearSelection,
};
const SEARCH_KEY_ACTIONS = {
  Enter: (event) => cycle([...state.matches], event.shiftKey ? -1 : 1),
  Escape: clearSelection,
};

function onKey(event) {
  const action = (event.target === byId("search") ? SEARCH_KEY_ACTIONS : KEY_ACTIONS)[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action(event);
}

// A press that moves pans the view; one that does not selects.
function listenToPointer(pane) {
  const { canvas } = pane;
  let press = null;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    press = { x: event.clientX, origin: state.origin, moved: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (press && (press.moved ||= Math.abs(event.clientX - press.x) > 4)) {
      moveAxis(press.origin - (event.clientX - press.x) / state.scale);
    }
    const item = press ? null : pane.itemAt(event.offsetX, event.offsetY);
    canvas.style.cursor = item ? "pointer" : "grab";
    showTooltip(item, event);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (press && !press.moved) select(pane.itemAt(event.offsetX, event.offsetY));
    press = null;
  });
  canvas.addEventListener("pointercancel", () => (press = null));
  canvas.addEventListener("pointerleave", () => showTooltip(null));
  canvas.addEventListener("dblclick", () => state.selected && bringIntoView(state.selected));
  canvas.addEventListener("wheel", (event) => onWheel(pane, event), { passive: false });
}

// The wheel zooms over the queues. Over the names, and over the resources without Ctrl, it scrolls as usual.
function onWheel(pane, event) {
  if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) panBy(event.deltaX || event.deltaY);
  else if (event.ctrlKey || (pane === queuePane && event.offsetX > GUTTER))
    zoom(ZOOM_STEP ** (-event.deltaY / 150), event.offsetX);
  else return;
  event.preventDefault();
}

function showTooltip(item, event) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !item;
  if (!item) return;
  tooltip.textContent = visible(nameOf(item));
  tooltip.style.left = `${event.clientX + 12}px`;
  tooltip.style.top = `${Math.min(event.clientY + 16, innerHeight - tooltip.offsetHeight)}px`;
}

function onOverviewPointer(event) {
  const time = ((event.offsetX - GUTTER - MARGIN) / axisWidth()) * duration;
  if (event.buttons === 1) moveAxis(time - axisWidth() / state.scale / 2);
}

function start() {
  const clicks = {
    verdict: clearSelection,
    theme: toggleTheme,
    "zoom-in": KEY_ACTIONS["+"],
    "zoom-out": KEY_ACTIONS["-"],
    "zoom-fit": KEY_ACTIONS[0],
    "tab-lifetimes": () => showLower("lifetimes"),
    "tab-memory": () => showLower("memory"),
  };
  for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", action);
  for (const name of ["pointerdown", "pointermove"]) overviewPane.canvas.addEventListener(name, onOverviewPointer);
  [queuePane, resourcePane].forEach(listenToPointer);
  byId("search").addEventListener("input", search);
  addEventListener("keydown", onKey);
  addEventListener("resize", () => moveAxis(state.origin));

  byId("verdict").textContent = violations.length ? `✕ ${counted(violations.length, "violation")}` : "✓ No violations";
  byId("verdict").className = violations.length ? "bad" : "good";
  byId("legend-other").hidden = !tasks.some((task) => task.sort === "other");
  byId("legend-elided").hidden = !arrows.some((arrow) => arrow.style === "elided");
  setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
  showLower("lifetimes");
  moveAxis(0, 0);
  for (const pane of panes) pane.paint();
  select(violations[0], { reveal: true });
}

start();

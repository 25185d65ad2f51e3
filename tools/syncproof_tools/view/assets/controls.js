// The pointer, the keyboard and the splitters.

const ZOOM_STEP = 1.6;
const SPLITTER_STEP = 40;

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

function stepVertically(step, event) {
  const inResources = event.target === resourcePane.element;
  if (event.shiftKey) {
    const { element } = inResources || queuePane.element.scrollHeight <= queuePane.height ? resourcePane : queuePane;
    element.scrollBy(0, (step * element.clientHeight) / 3);
  } else if (inResources) cycle(inOrderOfUse, state.selected, step, event);
  else selectNeighbour(0, step);
}

const scrollPanel = (step) => byId("panel").scrollBy(0, 0.8 * step * byId("panel").clientHeight);

const KEY_ACTIONS = {
  ArrowLeft: (event) => (event.shiftKey ? panBy(-axisWidth() / 3) : selectNeighbour(-1, 0)),
  ArrowRight: (event) => (event.shiftKey ? panBy(axisWidth() / 3) : selectNeighbour(1, 0)),
  ArrowUp: (event) => stepVertically(-1, event),
  ArrowDown: (event) => stepVertically(1, event),
  PageUp: () => scrollPanel(-1),
  PageDown: () => scrollPanel(1),
  Enter: nextMatch,
  "+": () => zoom(ZOOM_STEP),
  "=": () => zoom(ZOOM_STEP),
  "-": () => zoom(1 / ZOOM_STEP),
  0: () => moveAxis(0, 0),
  n: (event) => cycle(violations, state.violation, 1, event),
  p: (event) => cycle(violations, state.violation, -1, event),
  i: () => byId("panel").focus(),
  r: () => resourcePane.element.focus(),
  m: () => showLower(state.lower === "memory" ? "lifetimes" : "memory"),
  t: toggleTheme,
  "/": () => byId("search").select(),
  Escape: clearSelection,
};

// Whether the key belongs to what has the focus: text to the search box, scrolling to the panel, Enter to a button.
function isTaken({ key, target }) {
  if (target === byId("search")) {
    const isFresh = target.selectionEnd - target.selectionStart === target.value.length;
    return !["Enter", "Escape"].includes(key) && !(key === "/" && isFresh);
  }
  if (key === "Enter") return target.tagName === "BUTTON";
  return byId("panel").contains(target) && ["ArrowUp", "ArrowDown"].includes(key);
}

function onKey(event) {
  const action = KEY_ACTIONS[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || isTaken(event)) return;
  event.preventDefault();
  action(event);
}

// A splitter sets the size of one pane, which grows as the splitter moves in `direction` along x or y.
function listenToSplitter(id, paneId, axis, direction) {
  const [splitter, pane] = [byId(id), byId(paneId)];
  const size = () => (axis === "X" ? pane.offsetWidth : pane.offsetHeight);
  const resize = (pixels) => document.body.style.setProperty(`--${paneId}`, `${Math.max(LOWEST_LANE, pixels)}px`);
  let grip = 0;
  splitter.addEventListener("pointerdown", (event) => {
    grip = size() - direction * event[`client${axis}`];
    splitter.setPointerCapture(event.pointerId);
    event.preventDefault();
  });
  splitter.addEventListener("pointermove", (event) => {
    if (splitter.hasPointerCapture(event.pointerId)) resize(grip + direction * event[`client${axis}`]);
  });
  splitter.addEventListener("keydown", (event) => {
    const step = (axis === "X" ? { ArrowLeft: -1, ArrowRight: 1 } : { ArrowUp: -1, ArrowDown: 1 })[event.key];
    if (!step) return;
    event.preventDefault();
    resize(size() + direction * step * SPLITTER_STEP);
  });
}

// It explains the marks that this page can show.
function showLegend() {
  const hasArrow = (...styles) => arrows.some((arrow) => styles.includes(arrow.style));
  const sorts = new Set(blocks.map((block) => block.sort));
  const shown = {
    ...Object.fromEntries(
      ["graphics", "compute", "transfer", "other", "barrier", "transition", "ownership"].map((sort) => [
        sort,
        sorts.has(sort),
      ]),
    ),
    wait: hasArrow("planned", "emitted"),
    elided: hasArrow("elided"),
    handover: hasArrow("transfer"),
    bad: violations.length > 0,
    missing: violations.length > 0,
    nearest: violations.some((violation) => violation.nearest),
    unsent: packets.some((packet) => packet.unsent),
  };
  for (const [name, isShown] of Object.entries(shown)) byId(`legend-${name}`).hidden = !isShown;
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
    if (press && !press.moved) goTo(pane.itemAt(event.offsetX, event.offsetY), { reveal: false });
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
  addEventListener("popstate", followAddress);
  new ResizeObserver(() => moveAxis(state.origin)).observe(queuePane.element);
  listenToSplitter("beside", "panel", "X", -1);
  listenToSplitter("below", "queues", "Y", 1);

  byId("verdict").textContent = violations.length ? `✕ ${counted(violations.length, "violation")}` : "✓ No violations";
  byId("verdict").className = violations.length ? "bad" : "good";
  showLegend();
  setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
  showLower("lifetimes");
  moveAxis(0, 0);
  for (const pane of panes) pane.paint();
  followAddress();
}

start();

// What is selected, how one gets to the next thing, and the way back.

const SORTS = { violation: violations, task: tasks, block: blocks, packet: packets, resource: resources };

function select(item, { reveal = false } = {}) {
  state.selected = item ?? null;
  state.related = new Set(item ? relatedTo(item) : []);
  if (item?.type === "violation") state.violation = item;
  if (state.matches.has(item?.task ?? item)) state.match = item.task ?? item;
  if (item && reveal) bringIntoView(item);
  state.arrows = new Set(item ? arrowsOf(item) : []);
  showPanel(describe(item));
  showCount();
  repaint();
}

function bringIntoView(item) {
  const spots = spotsOf(item);
  if (spots.length) {
    showStretch(extent(spots));
    const numbers = spots.map((spot) => spot.lane);
    const [first, last] =
      item.type === "violation" ? [Math.min(...numbers), Math.max(...numbers)] : [numbers[0], numbers[0]];
    const fits = laneTop(last + 1) - laneTop(first) <= queuePane.height - SECTION_HEIGHT;
    const top = laneTop(fits ? first : numbers.at(-1));
    queuePane.scrollTo(top, fits ? laneTop(last + 1) - top : laneHeight, SECTION_HEIGHT);
  }
  const resource = item.type === "resource" ? item : item.resource;
  if (resource) showResource(resource);
}

// History. The address names what is selected, such as #violation-2, so Back, reloading and sending it on all work.

function addressOf(item) {
  return item ? `#${item.type}-${SORTS[item.type].indexOf(item) + 1}` : "#overview";
}

function itemAt(address) {
  const [, type, number] = address.match(/^#(\w+)-(\d+)$/) ?? [];
  return Object.hasOwn(SORTS, type) ? SORTS[type][number - 1] : undefined;
}

// Like `select`, but Back leads to the present selection and view.
function goTo(target, { reveal = true } = {}) {
  const item = target?.type === "task" ? (runOf(target) ?? target) : target;
  if ((item ?? null) !== state.selected) {
    history.replaceState({ origin: state.origin, scale: state.scale }, "", addressOf(state.selected));
    history.pushState(null, "", addressOf(item));
  }
  select(item, { reveal });
}

function followAddress() {
  const view = history.state;
  select(location.hash ? itemAt(location.hash) : violations[0], { reveal: true });
  if (view) moveAxis(view.origin, view.scale);
}

// Stepping

// Goes to the item `step` places from `current`, wrapping round. A key that is held down leaves no history.
function cycle(items, current, step, event) {
  const position = items.indexOf(current);
  const next = items.at((position < 0 ? Math.min(step, 0) : position + step) % items.length);
  if (next) (event.repeat ? select : goTo)(next, { reveal: true });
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

// Search

function search() {
  const wanted = byId("search").value.trim().toLowerCase();
  const found = wanted ? [...tasks, ...resources].filter((item) => item.id.toLowerCase().includes(wanted)) : [];
  found.sort((left, right) => (right.id.toLowerCase() === wanted) - (left.id.toLowerCase() === wanted));
  Object.assign(state, { matches: new Set(found), match: null });
  select(null);
  if (wanted) showPanel(describeMatches(found));
}

// The keys then work on the picture again.
function nextMatch(event) {
  if (!state.matches.size) return;
  queuePane.element.focus();
  cycle([...state.matches], state.match, event.shiftKey ? -1 : 1, event);
}

function showCount() {
  const [position, count] = [[...state.matches].indexOf(state.match) + 1, state.matches.size];
  const text = position ? `${position} of ${count}` : `${count} found`;
  byId("found").textContent = byId("search").value.trim() ? text : "";
}

function clearSelection() {
  byId("search").value = "";
  state.matches = new Set();
  goTo(null);
  queuePane.element.focus();
}

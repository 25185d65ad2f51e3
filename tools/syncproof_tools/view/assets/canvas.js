// What the three panes share: one time axis, a canvas that paints only what is in view, and finding what was clicked.

const GUTTER = innerWidth < 1200 ? 116 : 140; // for the names at the left
const MARGIN = 16;
const DIMMED = 0.4;
const LINE_HEIGHT = 13;
const FONT = "12px system-ui, sans-serif";

const colours = new Map();
const panes = [];
let paintRequested = false;

function colour(name) {
  if (!colours.has(name)) colours.set(name, getComputedStyle(document.body).getPropertyValue(`--${name}`));
  return colours.get(name);
}

const xOf = (time) => GUTTER + MARGIN + (time - state.origin) * state.scale;
const timeAt = (x) => state.origin + (x - GUTTER - MARGIN) / state.scale;
const strengthOf = (item) => (state.related.size && !state.related.has(item) ? DIMMED : 1);

class Pane {
  // `contentHeight(pane)` is the height to scroll through. `painter(pane)` draws in its coordinates.
  constructor(id, contentHeight, painter) {
    this.element = byId(id);
    [this.canvas, this.spacer] = this.element.children;
    this.context = this.canvas.getContext("2d");
    Object.assign(this, { contentHeight, painter, targets: [] });
    this.element.addEventListener("scroll", repaint);
    new ResizeObserver(repaint).observe(this.element);
    panes.push(this);
  }

  paint() {
    const { element, canvas, context } = this;
    Object.assign(this, { width: element.clientWidth, height: element.clientHeight, targets: [] });
    this.spacer.style.height = `${Math.max(0, this.contentHeight(this) - this.height)}px`;
    this.top = element.scrollTop;
    canvas.width = Math.round(this.width * devicePixelRatio); // which also clears it
    canvas.height = Math.round(this.height * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(0, -this.top);
    context.font = FONT;
    context.textBaseline = "middle";
    this.painter(this);
  }

  // The box of a stretch of time, cut to a little more than the view. Null when none of it shows.
  boxOf({ start, end }, y, height) {
    const [left, right] = [Math.max(xOf(start), GUTTER - 20), Math.min(xOf(end), this.width + 20)];
    if (right < GUTTER || left > this.width || y + height < this.top || y > this.top + this.height) return null;
    return { x: left, y, width: Math.max(right - left, 1), height };
  }

  fill(box, name, alpha = 1, radius = 0) {
    const { context } = this;
    Object.assign(context, { fillStyle: colour(name), globalAlpha: alpha });
    if (radius && box.width > 3 * radius) {
      context.beginPath();
      context.roundRect(box.x, box.y, box.width, box.height, radius);
      context.fill();
    } else {
      context.fillRect(box.x, box.y, box.width, box.height);
    }
  }

  outline(box, name, dashes = [], alpha = 1) {
    const { context } = this;
    Object.assign(context, { strokeStyle: colour(name), globalAlpha: alpha, lineWidth: 2 });
    context.setLineDash(dashes);
    context.beginPath();
    context.roundRect(box.x - 1, box.y - 1, box.width + 2, box.height + 2, 4);
    context.stroke();
  }

  // As much of `text` as fits in `room`, or nothing when too little would. A `plate` of that colour keeps lines off it.
  write(text, x, y, room, name = "text", alpha = 1, plate = null) {
    const [line] = this.fit(text, room, 1);
    if (line) this.letter(line, x, y, name, alpha, plate);
  }

  letter(line, x, y, name, alpha, plate) {
    const { context } = this;
    if (plate) {
      const { width } = context.measureText(line);
      const left = context.textAlign === "center" ? x - width / 2 : x;
      this.paintOver({ x: left - 1, y: y - LINE_HEIGHT / 2, width: width + 2, height: LINE_HEIGHT }, ...plate);
    }
    Object.assign(context, { fillStyle: colour(name), globalAlpha: alpha });
    context.fillText(line, x, y);
  }

  // Like `fill`, but nothing shows through however faint the colour is.
  paintOver(box, name, alpha = 1, radius = 0) {
    if (alpha < 1) this.fill(box, "packet", 1, radius);
    this.fill(box, name, alpha, radius);
  }

  // The lines of a name, shortened until they fit. None if that leaves too little of it.
  fit(name, room, mostLines) {
    for (let count = Math.min(name.length, Math.ceil((room * mostLines) / 4)); room >= 18 && count > 0;) {
      const lines = this.wrap(visible(shortened(name, count)), room, mostLines);
      const widest = Math.max(...lines.map((line) => this.context.measureText(line).width));
      if (widest <= room) return count > 2 || count === name.length ? lines : [];
      count -= Math.max(1, Math.floor((count * (1 - room / widest)) / (lines.length + 1)));
    }
    return [];
  }

  // Across the box where it fits, and otherwise along its longer side. Returns whether all of it could be written.
  label(box, text, alpha = 1, plate = null) {
    const { context } = this;
    const left = Math.max(box.x, GUTTER);
    const width = Math.min(box.x + box.width, this.width) - left;
    if (Math.min(width, box.height) < 10) return false;
    const upright = box.height > width && context.measureText(text.slice(0, 200)).width > width - 8;
    context.save();
    context.textAlign = "center";
    context.translate(left + width / 2, box.y + box.height / 2);
    if (upright) context.rotate(-Math.PI / 2);
    if (upright && width < 16) context.font = FONT.replace("12", "10");
    const [room, depth] = upright ? [box.height - 6, width] : [width - 6, box.height];
    const lines = this.fit(text, room, Math.max(1, Math.floor(depth / LINE_HEIGHT)));
    lines.forEach((line, n) =>
      this.letter(line, 0, 0.5 + (n - (lines.length - 1) / 2) * LINE_HEIGHT, "text", alpha, plate),
    );
    context.restore();
    return lines.join("") === text;
  }

  // Breaks after spaces and punctuation, and before capitals. The last line takes whatever is left.
  wrap(text, room, mostLines) {
    const lines = [];
    for (const word of mostLines > 1 ? text.split(/(?<=[ ._/…-])|(?<=[a-z])(?=[A-Z])/) : [text]) {
      const fits =
        lines.length && (lines.length >= mostLines || this.context.measureText(lines.at(-1) + word).width <= room);
      lines.push(fits ? lines.pop() + word : word);
    }
    return lines;
  }

  // Selection, search matches and violations look the same in every pane.
  mark(box, item) {
    const subject = item.task ?? item;
    const isFaint = state.selected?.type === "violation" && !item.violations.includes(state.selected);
    if (item.violations.length) this.outline(box, "bad", [], isFaint ? DIMMED / 2 : 1);
    if (state.matches.has(subject)) this.outline(box, "match");
    if (state.selected === item || state.selected === subject) this.outline(box, "accent");
    if (state.selected?.nearest === item) this.outline(box, "match", [4, 3]);
  }

  clearGutter() {
    this.fill({ x: 0, y: this.top, width: GUTTER, height: this.height }, "raised");
    this.fill({ x: GUTTER, y: this.top, width: 1, height: this.height }, "rule");
    this.targets.push({ box: { x: 0, y: this.top, width: GUTTER - 2, height: this.height } });
  }

  // Later targets lie on top of earlier ones.
  itemAt(x, offsetY) {
    const y = offsetY + this.top;
    const holds = ({ box }) => x >= box.x - 1 && x <= box.x + box.width + 1 && y >= box.y && y <= box.y + box.height;
    return this.targets.findLast(holds)?.item;
  }

  scrollTo(y, height, covered = 0) {
    const { element } = this;
    if (y < element.scrollTop + covered || y + height > element.scrollTop + element.clientHeight) {
      element.scrollTop = y + height / 2 - element.clientHeight / 2;
    }
  }
}

function repaint() {
  if (paintRequested) return;
  paintRequested = true;
  requestAnimationFrame(() => {
    paintRequested = false;
    for (const pane of panes) pane.paint();
  });
}

// The time axis

const READABLE_SCALE = 50;
const LARGEST_SCALE = 1200;

const axisWidth = () => Math.max(50, byId("queues").clientWidth - GUTTER - 2 * MARGIN);
const fittingScale = () => Math.min(axisWidth() / duration, 3 * READABLE_SCALE);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

function moveAxis(origin, scale = state.scale) {
  state.scale = clamp(scale, fittingScale(), LARGEST_SCALE);
  state.origin = clamp(origin, 0, Math.max(0, duration - axisWidth() / state.scale));
  repaint();
}

function zoom(factor, x = GUTTER + MARGIN + axisWidth() / 2) {
  const scale = clamp(state.scale * factor, fittingScale(), LARGEST_SCALE);
  moveAxis(timeAt(x) - (x - GUTTER - MARGIN) / scale, scale);
}

// Brings a stretch of time into view, at a scale at which names can be read if all of it then fits.
function showStretch({ start, end }) {
  const readable = state.scale < READABLE_SCALE / 2 ? READABLE_SCALE : state.scale;
  const scale = clamp((0.9 * axisWidth()) / (end - start), fittingScale(), readable);
  const inView = start >= state.origin && end <= state.origin + axisWidth() / state.scale;
  if (!inView || scale !== state.scale) moveAxis((start + end) / 2 - axisWidth() / scale / 2, scale);
}

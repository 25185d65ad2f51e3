// What the three panes share: one time axis, a canvas that paints only what is in view, and finding what was clicked.

const GUTTER = 140; // for the names at the left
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
    this.element = document.getElementById(id);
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

  outline(box, name, dashes = []) {
    const { context } = this;
    Object.assign(context, { strokeStyle: colour(name), globalAlpha: 1, lineWidth: 2 });
    context.setLineDash(dashes);
    context.beginPath();
    context.roundRect(box.x - 1, box.y - 1, box.width + 2, box.height + 2, 4);
    context.stroke();
  }

  // As much of `text` as fits in `room`, or nothing when too little would. Names often differ at the end, so it stays.
  write(text, x, y, room, name = "text", alpha = 1) {
    if (room < 18) return;
    const { context } = this;
    const all = Array.from(visible(text.slice(0, 200)));
    let [count, shown] = [all.length, all.join("")];
    for (let width; count > 1 && (width = context.measureText(shown).width) > room;) {
      count = Math.min(count - 1, Math.floor((count * room) / width));
      shown = [...all.slice(0, count >> 1), "…", ...all.slice(all.length - ((count + 1) >> 1))].join("");
    }
    Object.assign(context, { fillStyle: colour(name), globalAlpha: alpha });
    if (count > 1 || count === all.length) context.fillText(shown, x, y);
  }

  // Across the box where it fits, and otherwise along its longer side.
  label(box, text, alpha = 1) {
    const { context } = this;
    const left = Math.max(box.x, GUTTER);
    const width = Math.min(box.x + box.width, this.width) - left;
    if (Math.min(width, box.height) < 10) return;
    const upright = box.height > width && context.measureText(text.slice(0, 200)).width > width - 8;
    context.save();
    context.textAlign = "center";
    context.translate(left + width / 2, box.y + box.height / 2);
    if (upright) context.rotate(-Math.PI / 2);
    if (upright && width < 16) context.font = FONT.replace("12", "10");
    const [room, depth] = upright ? [box.height - 6, width] : [width - 6, box.height];
    const lines = this.wrap(text.slice(0, 200), room, Math.floor(depth / LINE_HEIGHT));
    lines.forEach((line, n) =>
      this.write(line, 0, 0.5 + (n - (lines.length - 1) / 2) * LINE_HEIGHT, room, "text", alpha),
    );
    context.restore();
  }

  // Breaks after spaces and punctuation. The last line takes whatever is left.
  wrap(text, room, mostLines) {
    const lines = [];
    for (const word of text.split(/(?<=[ ._/-])/)) {
      const fits =
        lines.length && (lines.length >= mostLines || this.context.measureText(lines.at(-1) + word).width <= room);
      lines.push(fits ? lines.pop() + word : word);
    }
    return lines;
  }

  // Selection, search matches and violations look the same in every pane.
  mark(box, item) {
    const subject = item.task ?? item;
    if (item.violations.length) this.outline(box, "bad");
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

  scrollTo(y, height) {
    const { element } = this;
    if (y < element.scrollTop || y + height > element.scrollTop + element.clientHeight) {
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

const axisWidth = () => Math.max(50, document.getElementById("queues").clientWidth - GUTTER - 2 * MARGIN);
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

// Compute, sync wait and exchange across tiles, with zoom.

const LANES = { left: 92, axis: 22, ops: 22, path: 22, gap: 8, tiles: 288 };
const FEWEST_CYCLES = 20;
const STATES = {
  compute: "compute", exchange: "exchange", sync: "sync wait", host: "host transfer",
  chips: "waiting for another IPU",
};

const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
const STATE_CHANNELS = Object.fromEntries(Object.keys(STATES).map((s) => [s, channels(COLOURS[s])]));

/** Calls `visit(state, from, to)` for the parts of one row of a superstep, in order. */
function visitStates(superstep, row, visit) {
  const { start, host_end, arrival, last_chip, release } = superstep;
  const [exchanged, arrived] = [superstep.exchange_ends[row], superstep.arrivals[row]];
  if (arrived === 0 && exchanged === 0) return;
  visit("host", start, start + host_end);
  visit("exchange", start + host_end, start + exchanged);
  visit("compute", start + exchanged, start + arrived);
  visit("sync", start + arrived, start + arrival);
  visit("chips", start + arrival, start + last_chip);
  visit("sync", start + last_chip, start + release);
}

/** A line of pixels. Each mixes the colours of all that falls in it, however brief. */
class PixelRow {
  constructor(width, from, to) {
    Object.assign(this, { width, from, scale: width / (to - from) });
    this.ink = new Float32Array(3 * width);
  }

  paint = (state, from, to) => {
    const left = Math.max(0, (from - this.from) * this.scale);
    const right = Math.min(this.width, (to - this.from) * this.scale);
    if (right <= left) return;
    const colour = STATE_CHANNELS[state];
    for (let x = Math.floor(left); x < right; ++x) {
      const cover = Math.min(right, x + 1) - Math.max(left, x);
      for (let c = 0; c < 3; ++c) this.ink[3 * x + c] += cover * (255 - colour[c]);
    }
  };

  draw(context, left, top, height) {
    const image = new ImageData(this.width, height);
    image.data.fill(255);
    for (let x = 0; x < this.width; ++x) {
      for (let c = 0; c < 3; ++c) image.data[4 * x + c] = 255 - this.ink[3 * x + c];
    }
    for (let y = 1; y < height; ++y) image.data.copyWithin(4 * this.width * y, 0, 4 * this.width);
    context.putImageData(image, left, top);
  }
}

class Timeline {
  canvas = html("canvas", { id: "timeline-canvas" });
  caption = note();
  window = html("span", { id: "timeline-window" });
  pathTop = LANES.axis + LANES.ops;
  tilesTop = this.pathTop + LANES.path + LANES.gap;

  constructor() {
    this.canvas.style.height = `${this.tilesTop + LANES.tiles}px`;
    this.listen();
    this.showChip(0);
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  showChip(chip) {
    const { supersteps, path, tiles_per_row, is_whole } = profile.timelines[chip];
    Object.assign(this, { chip, supersteps, tilesPerRow: tiles_per_row });
    this.rows = Math.ceil(target.tiles / tiles_per_row);
    this.path = path.steps.map((step, i) =>
      ({ step: profile.steps[step], from: path.starts[i], to: path.starts[i] + path.cycles[i] }));
    this.opSpans = [];
    for (const { step, from, to } of this.path) {
      const op = ops[step.op_index];
      if (op && this.opSpans.at(-1)?.op === op) this.opSpans.at(-1).to = to;
      else if (op) this.opSpans.push({ op, from, to });
    }
    const last = supersteps.at(-1);
    const kept = last ? last.start + last.release : 0;
    this.end = Math.max(1, is_whole ? cycles.total : kept);
    refill(this.caption,
      "Tiles exchange, compute, then wait at a barrier for the slowest, whose steps make the " +
      "critical path. ",
      tiles_per_row > 1 && `Each row shows the slowest of ${tiles_per_row} tiles. `,
      "Scroll to zoom, drag to move, and click to see an op. ",
      !is_whole && html("b", { class: "warning" }, `The timeline keeps only the first ` +
        `${commas(kept)} of ${commas(cycles.total)} cycles. The other views cover them all.`));
    this.show(0, this.end);
  }

  show(from, to) {
    const span = Math.min(Math.max(to - from, FEWEST_CYCLES), this.end);
    this.from = clamp(from, 0, this.end - span);
    this.to = this.from + span;
    refill(this.window, `Cycles ${commas(this.from)} to ${commas(this.to)}`);
    this.draw();
  }

  zoom(factor, centre = (this.from + this.to) / 2) {
    factor = Math.max(factor, FEWEST_CYCLES / (this.to - this.from));
    this.show(centre - (centre - this.from) * factor, centre + (this.to - centre) * factor);
  }

  get cyclesPerPixel() { return (this.to - this.from) / (this.canvas.clientWidth - LANES.left); }
  xOf(cycle) { return LANES.left + (cycle - this.from) / this.cyclesPerPixel; }
  cycleAt(event) { return this.from + (event.offsetX - LANES.left) * this.cyclesPerPixel; }

  under(spans, event) {
    const cycle = this.cycleAt(event);
    return spans.find(({ from, to }) => from <= cycle && cycle < to);
  }

  listen() {
    let drag;
    const on = (name, listener) => this.canvas.addEventListener(name, listener, { passive: false });
    on("wheel", (event) => {
      event.preventDefault();
      this.zoom(1.25 ** Math.sign(event.deltaY), this.cycleAt(event));
    });
    on("pointerdown", (event) => {
      drag = { x: event.clientX, from: this.from, to: this.to, moved: false };
      this.canvas.setPointerCapture(event.pointerId);
    });
    on("pointermove", (event) => {
      if (!drag || event.buttons === 0) return;
      drag.moved ||= Math.abs(event.clientX - drag.x) > 3;
      const shift = (drag.x - event.clientX) * this.cyclesPerPixel;
      this.show(drag.from + shift, drag.to + shift);
    });
    on("click", (event) => {
      const span = !drag?.moved && this.under(this.opSpans, event);
      if (span) showOp(span.op);
    });
    withTooltip(this.canvas, (event) => this.describe(event));
  }

  describe(event) {
    const cycle = this.cycleAt(event);
    const superstep = this.supersteps.find(({ start, release }) => cycle < start + release);
    if (event.offsetX < LANES.left || !superstep) return null;
    const slice = this.under(this.path, event);
    const firstOnChip = this.chip * target.tiles;
    const lines = [
      `Cycle ${commas(cycle)}`,
      slice ? `${slice.step.name}: ${counted(slice.to - slice.from, "cycle")}` : "At a barrier",
      `The slowest is tile ${firstOnChip + superstep.critical_tile}; the average tile computes ` +
        `for ${commas(superstep.compute_cycles / target.tiles)} of this superstep's ` +
        counted(superstep.release, "cycle"),
    ];
    const row = Math.floor((event.offsetY - this.tilesTop) / LANES.tiles * this.rows);
    if (row < 0 || row >= this.rows) return lines;
    const first = firstOnChip + row * this.tilesPerRow;
    const last = Math.min(first + this.tilesPerRow, firstOnChip + target.tiles) - 1;
    const tiles = first === last ? `Tile ${first}` : `Tiles ${first} to ${last}`;
    visitStates(superstep, row, (state, from, to) => {
      if (from <= cycle && cycle < to) {
        lines.push(`${tiles}: ${STATES[state]} for ${counted(to - from, "cycle")}`);
      }
    });
    return lines;
  }

  draw() {
    const { canvas } = this;
    if (canvas.clientWidth <= LANES.left + 1) return;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    this.drawLanes(context);
    this.drawOps(context);
    this.drawLabels(context);
  }

  drawLanes(context) {
    const pixels = (length) => Math.round(length * devicePixelRatio);
    const lane = (top, bottom, fill) => {
      const row = new PixelRow(this.canvas.width - pixels(LANES.left), this.from, this.to);
      fill(row.paint);
      row.draw(context, pixels(LANES.left), pixels(top), Math.max(1, pixels(bottom) - pixels(top)));
    };
    const visible = this.supersteps.filter(({ start, release }) =>
      start < this.to && start + release > this.from);
    lane(this.pathTop, this.pathTop + LANES.path, (paint) => {
      for (const { step, from, to } of this.path) paint(step.kind, from, to);
      for (const { start, arrival, last_chip, release } of visible) {
        paint("chips", start + arrival, start + last_chip);
        paint("sync", start + last_chip, start + release);
      }
    });
    for (const row of range(this.rows)) {
      lane(this.yOf(row), this.yOf(row + 1), (paint) => {
        for (const superstep of visible) visitStates(superstep, row, paint);
      });
    }
  }

  yOf(row) { return this.tilesTop + row * LANES.tiles / this.rows; }

  drawOps(context) {
    const names = (spans, top, nameOf, box, ink) => {
      for (const span of spans) {
        const left = this.xOf(Math.max(span.from, this.from));
        const width = this.xOf(Math.min(span.to, this.to)) - left;
        if (width < 2) continue;
        context.fillStyle = box;
        context.fillRect(left, top + 1, width - 1, LANES.ops - 3);
        context.fillStyle = ink;
        const name = nameOf(span);
        if (context.measureText(name).width < width - 6) context.fillText(name, left + 3, top + 11);
      }
    };
    const role = ({ step }) => step.name.split("/").at(-1);
    names(this.opSpans, LANES.axis, (span) => span.op.name, "#e6effa", COLOURS.ink);
    names(this.path, this.pathTop, role, "transparent", "white");
  }

  drawLabels(context) {
    context.fillStyle = "#5b6876";
    for (const tick of roundTicks(this.from, this.to, this.canvas.clientWidth / 110)) {
      context.fillRect(this.xOf(tick), 4, 1, LANES.axis - 6);
      const fits = this.xOf(tick) + context.measureText(commas(tick)).width + 4 < this.canvas.clientWidth;
      if (fits) context.fillText(commas(tick), this.xOf(tick) + 4, 11);
    }
    context.textAlign = "right";
    const label = (text, top) => context.fillText(text, LANES.left - 8, top);
    label("cycle", 11);
    label("op", LANES.axis + 11);
    label("critical path", this.pathTop + 11);
    for (const row of roundTicks(0, this.rows - 1, 10)) {
      const tile = this.chip * target.tiles + row * this.tilesPerRow;
      label(`tile ${tile}`, Math.min(this.yOf(row + 0.5), this.yOf(this.rows) - 6));
    }
  }
}

let timeline;

function showInTimeline(op) {
  const chip = op.steps[0].ipu;
  const list = document.querySelector("#timeline select");
  if (list) list.selectedIndex = chip;
  timeline.showChip(chip);
  const spans = timeline.opSpans.filter((span) => span.op === op);
  const from = spans[0]?.from ?? op.steps[0].start;
  const to = spans.at(-1)?.to ?? from + op.steps[0].longest_tile_cycles;
  timeline.show(from - (to - from) / 20, to + (to - from) / 20);
  document.getElementById("timeline").scrollIntoView();
}

function timelineView() {
  timeline = new Timeline();
  const states = Object.keys(STATES).filter((state) => state !== "chips" || target.ipus > 1);
  return [
    timeline.caption,
    html("div", { class: "controls" },
      target.ipus > 1 && chooser("Chip", chipNames(target.ipus), 0, (i) => timeline.showChip(i)),
      button("Zoom in", () => timeline.zoom(0.5)),
      button("Zoom out", () => timeline.zoom(2)),
      button("Whole run", () => timeline.show(0, timeline.end)),
      timeline.window),
    timeline.canvas,
    legend(states.map((state) => [STATES[state], COLOURS[state]])),
  ];
}

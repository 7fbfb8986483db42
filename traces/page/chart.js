// Axes, and series that are drawn as stairs.

const CHART = { width: 1100, left: 92, right: 16, top: 12, bottom: 42 };

/** Round whole numbers from `low` to `high`. */
function roundTicks(low, high, most) {
  const rough = Math.max(1, (high - low) / most);
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const ticks = [];
  for (let tick = Math.ceil(low / gap) * gap; tick <= high; tick += gap) ticks.push(tick);
  return ticks;
}

// An axis gives a value's `share` of its length.

function countAxis(title, count) {
  const ticks = roundTicks(0, count - 1, 10);
  return { title, count, ticks, format: commas, share: (index) => (index + 0.5) / count };
}

function byteAxis(most) {
  const unit = 1024 ** Math.max(0, Math.floor(Math.log(most / 4) / Math.log(1024)));
  const ticks = roundTicks(0, most / unit, 6).map((tick) => tick * unit);
  return { ticks, format: byteSize, share: (bytes) => bytes / most };
}

function logAxis(title, low, high, format) {
  const [first, last] = [Math.floor(Math.log10(low)), Math.floor(Math.log10(high)) + 1];
  const ticks = range(last - first + 1).map((i) => 10 ** (first + i));
  return { title, ticks, format, share: (value) => (Math.log10(value) - first) / (last - first) };
}

class Chart {
  constructor(id, height, across, up) {
    const { width, left, right, top, bottom } = CHART;
    Object.assign(this, { across, end: width - right, floor: height - bottom });
    this.x = (value) => left + across.share(value) * (this.end - left);
    this.y = (value) => this.floor - up.share(value) * (this.floor - top);
    this.node = svg("svg", { id, viewBox: `0 0 ${width} ${height}` });
    for (const tick of up.ticks) {
      this.add("line", { class: "grid", x1: left, x2: this.end, y1: this.y(tick), y2: this.y(tick) });
      this.label(left - 8, this.y(tick) + 4, up.format(tick), "end");
    }
    for (const tick of across.ticks) {
      this.add("line", { class: "grid", x1: this.x(tick), x2: this.x(tick), y1: top, y2: this.floor });
      this.label(this.x(tick), this.floor + 16, across.format(tick));
    }
    this.label((left + this.end) / 2, height - 6, across.title);
  }

  add(tag, attributes, ...children) {
    return this.node.appendChild(svg(tag, attributes, children));
  }

  label(x, y, text, anchor = "middle") {
    return this.add("text", { x, y, "text-anchor": anchor }, text);
  }

  stairs(values) {
    const stair = (value, i) => `V${this.y(value).toFixed(1)}H${this.x(i + 0.5).toFixed(2)}`;
    return `M${CHART.left},${this.y(values[0])}${values.map(stair).join("")}`;
  }

  area(values, fill) {
    this.add("path", { d: `${this.stairs(values)}V${this.floor}H${CHART.left}Z`, fill });
  }

  line(values, stroke, dashes = "none") {
    this.add("path", { d: this.stairs(values), fill: "none", stroke, "stroke-dasharray": dashes });
  }

  /** Lets the pointer describe and choose an index. A marker starts at `first`. */
  pick(first, describe, choose) {
    const marker = this.add("path", { fill: COLOURS.ink });
    const mark = (index) => {
      marker.setAttribute("d", `M${this.x(index) - 6},0h12l-5.5,9V${this.floor}h-1V9Z`);
      choose(index);
    };
    const indexAt = (event) => {
      const box = this.node.getBoundingClientRect();
      const x = (event.clientX - box.left) / box.width * CHART.width;
      const { count } = this.across;
      return clamp(Math.floor((x - CHART.left) / (this.end - CHART.left) * count), 0, count - 1);
    };
    withTooltip(this.node, (event) => describe(indexAt(event)));
    this.node.addEventListener("click", (event) => mark(indexAt(event)));
    mark(first);
  }
}

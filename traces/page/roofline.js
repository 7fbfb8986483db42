// Each op's speed against the work that it gets from a byte of exchange.

function rooflineView() {
  const timed = ops.filter((op) => op.shareOfPeak !== null);
  if (timed.length === 0) return note("No op did arithmetic in cycles of its own.");
  const perSecond = (perTileCycle) => perTileCycle * allTiles * target.clock_hz;
  const bandwidth = perSecond(target.exchange_bytes_per_cycle);
  const roofs = [...new Set(timed.map((op) => op.precision))]
    .map((precision) => [precision, perSecond(profile.peak_flops_per_tile_cycle[precision])]);
  const peaks = roofs.map(([, peak]) => peak);
  const rate = (op) => op.flops / op.cycles * target.clock_hz;
  const intensity = (op) => op.flops / op.exchanged_bytes;

  const intensities = timed.map(intensity).filter(Number.isFinite);
  const across = logAxis("flops for each byte exchanged",
    smallest([...intensities, smallest(peaks) / bandwidth / 4]),
    3 * largest([...intensities, largest(peaks) / bandwidth]), short);
  const [left, right] = [across.ticks[0], across.ticks.at(-1)];
  const rates = [...timed.map(rate), ...peaks, left * bandwidth];
  const chart = new Chart("roofline-chart", 400, across,
    logAxis("", smallest(rates), 1.5 * largest(rates), flopRate));
  for (const [precision, peak] of roofs) {
    const corners = [[left, left * bandwidth], [peak / bandwidth, peak], [right, peak]];
    const points = corners.map(([x, y]) => [chart.x(x), chart.y(y)]).join(" ");
    chart.add("polyline", { points, fill: "none", stroke: COLOURS.ink, "stroke-width": 1.5 });
    chart.label(chart.end - 4, chart.y(peak) - 6, `${precision} peak: ${flopRate(peak)}`, "end");
  }

  const longest = largest(timed.map((op) => op.cycles));
  for (const op of topOf(timed, (each) => each.cycles)) {
    const dot = chart.add("circle", {
      cx: chart.x(Math.min(intensity(op), right)), cy: chart.y(rate(op)),
      r: 3 + 10 * Math.sqrt(op.cycles / longest), stroke: "white", "fill-opacity": 0.75,
      fill: op.exchange + op.sync > op.compute ? COLOURS.exchange : COLOURS.compute,
      onclick: () => showOp(op),
    });
    withTooltip(dot, () => [`${op.name} (${op.type})`, counted(op.cycles, "cycle"),
      `${flopRate(rate(op))}: ${percent(op.shareOfPeak)} of peak`,
      op.exchanged_bytes > 0 ? `${short(intensity(op))} flops a byte` : "no exchange"]);
  }
  return [
    note(`No op can be above the line. Its slope is the exchange's ${short(bandwidth / 1e12)} ` +
      "TB/s, and its top the matrix units' peak. Larger dots take more cycles, so a large one far " +
      "below the line has the most to gain. Ops that exchange nothing are at the right edge."),
    chart.node,
    legend([["mostly computes", COLOURS.compute], ["mostly exchanges and syncs", COLOURS.exchange]]),
  ];
}

// Memory by tile and over time, and the variables that fill it.

const plus = (a, b) => a.map((value, i) => value + b[i]);

/** What fills each tile of a chip, from the bottom of the chart up. */
function memoryLayers(chip, plan) {
  if (plan) {
    return [
      ["code and exchange programs", "#3d9c74", plan.tiles.code_bytes],
      ["vertex state", "#a583c9", plan.tiles.state_bytes],
      ["gaps", "#c9d0d9", plan.tiles.gap_bytes],
      ["variables", "#2f74c0", plan.tiles.variable_bytes],
    ];
  }
  const onChip = (values) => values.slice(chip * target.tiles, (chip + 1) * target.tiles);
  const code = onChip(memory.code_tile_bytes);
  const data = onChip(memory.peak_tile_bytes).map((bytes, tile) => bytes - code[tile]);
  return [["code", "#3d9c74", code], ["data", "#2f74c0", data]];
}

/** The limit is in sight unless it would flatten the chart. */
function memoryChart(id, across, most) {
  const top = 4 * most > target.tile_bytes ? Math.max(most, target.tile_bytes) : Math.max(most, 16);
  const chart = new Chart(id, 230, across, byteAxis(1.06 * top));
  const finish = () => {
    if (top < target.tile_bytes) return [];
    chart.line(range(across.count).fill(target.tile_bytes), COLOURS.limit, "6 4");
    return [[`a tile's ${byteSize(target.tile_bytes)}`, COLOURS.limit]];
  };
  return { chart, finish };
}

function memoryByTile(chip, plan) {
  const layers = memoryLayers(chip, plan);
  const tops = [];
  for (const [, , bytes] of layers) tops.push(tops.length ? plus(tops.at(-1), bytes) : bytes);
  const totals = tops.at(-1);
  const across = countAxis(target.ipus > 1 ? `tile of IPU ${chip}` : "tile", target.tiles);
  const { chart, finish } = memoryChart("memory-by-tile", across, largest(totals));
  for (const i of range(layers.length).reverse()) chart.area(tops[i], layers[i][1]);
  const key = legend([...layers, ...finish()]);

  const gaps = (tile) => plan?.tiles.gap_bytes[tile] ?? 0;
  const headline = (tile) =>
    `${tileName(chip * target.tiles + tile)} needs ${counted(totals[tile], "byte")}` +
    (gaps(tile) ? ` (${commas(totals[tile] - gaps(tile))} without gaps)` : "");
  const detail = html("p", { id: "tile-detail" });
  const variables = (tile) => plan.tiles.largest[tile]
    .map(([name, bytes]) => `${plan.names[name]} (${byteSize(bytes)})`).join(", ") || "none";
  chart.pick(plan?.fullest_tile ?? totals.indexOf(largest(totals)),
    (tile) => [headline(tile), ...layers.map(([name, , bytes]) => `${name}: ${commas(bytes[tile])}`)],
    (tile) => refill(detail, `The marked ${headline(tile)}`, plan &&
      ` at ${plan.steps.names[plan.tiles.peak_step[tile]]}. Its largest variables then: ` +
      variables(tile), "."));
  return [html("h3", {}, "By tile, each at its own peak"), chart.node, key, detail];
}

/** Variables of one name make one row. */
function liveVariables(plan, step) {
  const rows = new Map();
  for (const { name, bytes, first_step, last_step } of plan.fullest_tile_variables) {
    if (step < first_step || step > last_step) continue;
    const row = rows.get(name) ?? { name: plan.names[name], bytes: 0, first: step, last: step };
    row.bytes += bytes;
    row.first = Math.min(row.first, first_step);
    row.last = Math.max(row.last, last_step);
    rows.set(name, row);
  }
  const { names } = plan.steps;
  return new Table("live-variables", [
    textColumn("Variable", (row) => row.name),
    numberColumn("Bytes", (row) => row.bytes),
    numberColumn("Of a tile", (row) => row.bytes / target.tile_bytes, percent),
    textColumn("Live from", (row) => (row.first === 0 ? "the start" : names[row.first])),
    textColumn("Until", (row) => (row.last === names.length - 1 ? "the end" : names[row.last])),
  ], [...rows.values()], { sortBy: "Bytes" }).node;
}

function memoryOverTime(chip, plan) {
  const { steps, tiles, fullest_tile: tile } = plan;
  const name = tileName(chip * target.tiles + tile);
  const changes = range(steps.names.length + 1).fill(0);
  for (const { bytes, first_step, last_step } of plan.fullest_tile_variables) {
    changes[first_step] += bytes;
    changes[last_step + 1] -= bytes;
  }
  let bytes = 0;
  const live = steps.names.map((_, step) => (bytes += changes[step]));
  const fixed = tiles.code_bytes[tile] + tiles.state_bytes[tile] + tiles.gap_bytes[tile];
  const mean = steps.chip_bytes.map((all) => all / target.tiles);

  const across = countAxis("step of the program; a loop's body comes once", live.length);
  const most = Math.max(largest(live) + fixed, largest(steps.most_tile_bytes));
  const { chart, finish } = memoryChart("memory-over-time", across, most);
  chart.area(live.map((each) => each + fixed), COLOURS.sync);
  chart.area(live, COLOURS.compute);
  chart.line(steps.most_tile_bytes, COLOURS.ink);
  chart.line(mean, COLOURS.exchange);
  const key = legend([
    [`variables on ${name}`, COLOURS.compute], ["its code, state and gaps", COLOURS.sync],
    ["the most variables on any tile", COLOURS.ink], ["on the average tile", COLOURS.exchange],
    ...finish()]);

  const detail = html("div", { id: "step-detail" });
  const peak = tiles.peak_step[tile];
  chart.pick(peak,
    (step) => [steps.names[step], `variables on ${name}: ${byteSize(live[step])}`,
      `the most on any tile: ${byteSize(steps.most_tile_bytes[step])}`,
      `on the average tile: ${byteSize(mean[step])}`],
    (step) => refill(detail,
      html("h3", {}, `Live on ${name} at ${step === peak ? "its peak, " : ""}` +
        `${steps.names[step]}: ${counted(live[step], "byte")}`),
      liveVariables(plan, step)));
  return [html("h3", {}, "Over time, on the fullest tile"), chart.node, key, detail];
}

function memoryView() {
  const chips = memory.peak_tile_bytes.length / target.tiles;
  const first = profile.does_not_fit ? chips - 1 : Math.floor(fullestTile / target.tiles);
  const charts = html("div");
  const draw = (chip) => {
    const plan = memory.plans[chip % memory.plans.length];  // replicas share their plans
    refill(charts, memoryByTile(chip, plan), plan ? memoryOverTime(chip, plan)
      : note("An assembly program does not say when its variables are live."));
  };
  draw(first);
  return [
    note("A model fits only if every tile does. Gaps lie between variables, mostly to keep them " +
      `in different banks${profile.does_not_fit ? "" : "; the peak memory elsewhere leaves them out"}. ` +
      "Click a chart to look at another tile or step."),
    chips > 1 && chooser("Chip", chipNames(chips), first, draw),
    charts,
  ];
}

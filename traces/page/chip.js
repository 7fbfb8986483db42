// The chip's floorplan, with each tile coloured by a measure.

const RAMP = ["#f3f7fb", "#6aaed6", "#0a2f66"];

function rampColour(share) {
  const half = share < 0.5 ? 0 : 1;
  const [low, high] = [channels(RAMP[half]), channels(RAMP[half + 1])];
  return `rgb(${low.map((value, c) => Math.round(value + (high[c] - value) * (2 * share - half)))})`;
}

function tileMeasures() {
  const load = (title, values) => ({
    title, values, limit: Infinity,
    format: (count) => `${counted(count, "cycle")} (${percent(ratio(count, cycles.total))} of the run)`,
  });
  const bytes = {
    title: "peak memory", values: memory.peak_tile_bytes, limit: target.tile_bytes,
    format: (count) => `${counted(count, "byte")} (${percent(count / target.tile_bytes)})`,
  };
  if (!hasRun) return [bytes];
  const { compute, exchange } = profile.tile_cycles;
  return [load("compute load", compute), load("exchange load", exchange), bytes];
}

/** The spine runs down the middle, and the exchange's columns lie across it in facing pairs. */
function chipMap(chip, measure, most) {
  const { tile_columns: columns, tile_rows: rows } = profile.floorplan;
  const [pairs, depth, spine] = [target.exchange_columns / 2, largest(rows) + 1, 14];
  const width = Math.min(64, (CHART.width - spine) / (2 * depth));
  const height = Math.min(64, 320 / pairs);
  const middle = CHART.width / 2;
  const taken = new Map();
  const tiles = range(target.tiles).map((local) => {
    const [column, row, tile] = [columns[local], rows[local], chip * target.tiles + local];
    const place = taken.get(`${column} ${row}`) ?? 0;
    taken.set(`${column} ${row}`, place + 1);
    const isLeft = column < pairs;
    const x = isLeft ? middle - spine / 2 - (row + 1) * width : middle + spine / 2 + row * width;
    const y = (isLeft ? column : 2 * pairs - 1 - column) * height;
    const value = measure.values[tile];
    return svg("rect", {
      "data-tile": tile, x: x + (place >> 1) * 0.48 * width, y: y + (place & 1) * 0.45 * height,
      width: 0.44 * width, height: 0.43 * height, stroke: COLOURS.sync, "stroke-width": 0.4,
      fill: value > measure.limit ? COLOURS.limit : rampColour(ratio(value, most)),
    });
  });
  return svg("svg", { viewBox: `0 0 ${CHART.width} ${pairs * height}` }, tiles,
    svg("rect", { x: middle - 3, width: 4, height: (pairs - 0.1) * height, fill: COLOURS.exchange }));
}

function chipView() {
  const measures = tileMeasures();
  const chips = memory.peak_tile_bytes.length / target.tiles;
  const state = { measure: 0, chip: profile.does_not_fit ? chips - 1 : 0 };
  const [map, scale] = [html("div"), html("div", { class: "legend", id: "chip-scale" })];
  const draw = (change) => {
    Object.assign(state, change);
    const measure = measures[state.measure];
    const highest = largest(measure.values);
    const most = Math.min(highest, measure.limit);
    refill(map, chipMap(state.chip, measure, most));
    refill(scale, "0", html("i", { class: "ramp", style: `background: linear-gradient(90deg, ${RAMP})` }),
      measure.format(most), highest > most && legend([["too full", COLOURS.limit]]));
  };
  withTooltip(map, ({ target: { dataset: { tile } } }) => tile && [tileName(Number(tile)),
    ...measures.map(({ title, values, format }) => `${title}: ${format(values[tile])}`)]);
  draw({});
  return [
    note("Each cell is a tile, in its place beside the exchange's spine, the line in the middle. " +
      "An even colour means an even share. Point at a tile for its figures."),
    html("div", { class: "controls" },
      chooser("Colour by", measures.map(({ title }) => title), 0, (measure) => draw({ measure })),
      chips > 1 && chooser("Chip", chipNames(chips), state.chip, (chip) => draw({ chip })),
      scale),
    map,
  ];
}

// The headline figures, and the largest losses in words.

/** `ofOp` is the part of a loss that one op causes. */
function losses() {
  const spread = sum(profile.tile_cycles.compute) / allTiles;
  const bytesOf = (kind) =>
    sum(profile.steps, (step) => (step.kind === kind ? step.bytes + step.link_bytes : 0));
  return [{
    key: "host", lost: cycles.host, ofOp: (op) => op.host,
    title: "The tiles wait for the host.",
    text: `${byteSize(bytesOf("host"))} of inputs and outputs cross its link, and each transfer ` +
      `takes ${counted(target.host_latency_cycles, "cycle")} to start.`,
  }, {
    key: "exchange", lost: cycles.exchange, ofOp: (op) => op.exchange,
    title: "Data moves between tiles.",
    text: `They receive ${byteSize(bytesOf("exchange"))}, and a tile cannot compute meanwhile.`,
  }, {
    key: "sync", lost: cycles.sync, ofOp: (op) => op.sync,
    title: "Barriers take time.",
    text: `The run passes ${commas(profile.supersteps - 1)} of them.`,
  }, {
    key: "balance", lost: cycles.compute - spread, ofOp: (op) => op.compute - op.spread,
    title: "Tiles wait for the slowest one.",
    text: `The average tile computes for ${percent(ratio(spread, cycles.compute))} of the ` +
      "compute time: the work is uneven, or too small to share.",
  }, {
    key: "peak", lost: spread - sum(ops, (op) => op.ideal), ofOp: (op) => op.spread - op.ideal,
    title: "Working tiles run below peak.",
    text: "They load weights, rearrange data, pad, or do arithmetic outside the matrix unit.",
  }].filter((loss) => loss.lost >= 1);
}

function lossItem({ key, lost, ofOp, title, text }) {
  const culprits = topOf(ops, ofOp, 3).filter((op) => ofOp(op) >= Math.max(1, lost / 200));
  return html("li", { "data-loss": key },
    html("b", {}, percent(ratio(lost, cycles.total))),
    html("div", {}, html("b", {}, title), ` ${text}`,
      html("div", { class: "note" }, counted(Math.round(lost), "cycle"),
        culprits.map((op, i) => [i ? ", " : ", most in ", opLink(op), ` (${commas(ofOp(op))})`]))));
}

function figure(key, value, caption) {
  return html("div", { "data-figure": key }, html("b", {}, value), caption);
}

function memoryFigure() {
  const bytes = memory.peak_tile_bytes[fullestTile];
  return fullestTile >= 0 && figure("memory", percent(bytes / target.tile_bytes),
    `of the fullest tile's memory: ${byteSize(bytes)} on ${tileName(fullestTile)}`);
}

function runSummary() {
  const onChip = cycles.total - cycles.host;
  const seconds = (count) => duration(count / target.clock_hz);
  const busy = profile.ipus.map((chip, i) =>
    `IPU ${i} ${percent(ratio(chip.busy_cycles, cycles.total))}`);
  return [
    html("div", { class: "figures" },
      figure("total", commas(cycles.total), `cycles in all: ${seconds(cycles.total)}`),
      figure("on-chip", commas(onChip), `cycles on the chip: ${seconds(onChip)}`),
      figure("rate", flopRate(ratio(profile.flops, onChip) * target.clock_hz),
        `on the chip: ${percent(ratio(sum(ops, (op) => op.ideal), onChip))} of peak`),
      memoryFigure()),
    splitBar(PARTS.map((part) => [cycles[part], COLOURS[part]]), cycles.total),
    legend(PARTS.map((part) => [
      `${part} ${commas(cycles[part])} (${percent(ratio(cycles[part], cycles.total))})`,
      COLOURS[part]])),
    target.ipus > 1 && note(`Busy, and not waiting for another chip: ${busy.join(", ")}.`),
    html("h3", {}, "The largest losses, as shares of the run"),
    html("ol", { class: "losses" }, topOf(losses(), (loss) => loss.lost).map(lossItem)),
  ];
}

function summaryView() {
  const chips = target.ipus > 1 ? `${target.ipus} IPUs of ` : "";
  const machine = note(`${target.name}: ${chips}${counted(target.tiles, "tile")} with ` +
    `${byteSize(target.tile_bytes)} each, at ${short(target.clock_hz / 1e9)} GHz`);
  if (hasRun) return [machine, runSummary()];
  const tooFull = memory.peak_tile_bytes.filter((bytes) => bytes > target.tile_bytes).length;
  return [
    machine,
    profile.does_not_fit
      ? [html("h3", { class: "warning" }, "The model does not fit, so it did not run"),
        html("pre", {}, profile.does_not_fit)]
      : html("p", {}, "The model fits. It was compiled but not run, so there are no cycles here."),
    fullestTile < 0
      ? note("It is too large for the compiler to lay out its tiles, so there are no charts.")
      : html("div", { class: "figures" }, memoryFigure(),
        figure("too-full", commas(tooFull), "tiles need more memory than they have"),
        figure("mean", percent(sum(memory.peak_tile_bytes) / memory.peak_tile_bytes.length /
          target.tile_bytes), "of the average tile's memory")),
  ];
}

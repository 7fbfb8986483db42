// The table of ops, and one op's steps and codelets.

const opDetail = html("div", { id: "op-detail" }, note("Click an op to see its steps and codelets."));
let opTable;

const opLink = (op) => html("button", { class: "link", onclick: () => showOp(op) }, op.name);

function stepTable(steps) {
  const codelets = (step) =>
    step.codelets.map((use) => `${use.name} × ${commas(use.vertices)}`).join(", ");
  return new Table("op-steps", [
    textColumn("Step", (step) => step.name),
    textColumn("Kind", (step) => step.kind),
    target.ipus > 1 && numberColumn("IPU", (step) => step.ipu),
    numberColumn("Runs", (step) => step.count),
    numberColumn("Cycles", (step) => step.cycles),
    numberColumn("Barrier", (step) => step.sync_cycles),
    numberColumn("Slowest tile", (step) => step.longest_tile_cycles),
    numberColumn("Mean tile", (step) => ratio(step.all_tile_cycles, step.tiles)),
    numberColumn("Tiles", (step) => step.tiles),
    numberColumn("Bytes", (step) => step.bytes + step.link_bytes),
    textColumn("Codelets × vertices", codelets, "wrap"),
  ].filter(Boolean), steps).node;
}

function showOp(op) {
  opTable.mark(op);
  refill(opDetail,
    html("h3", {}, `${op.name} (${op.type})`),
    html("p", {}, `${counted(op.cycles, "cycle")} and ${counted(op.flops, "flop")} on ` +
      `${counted(op.tiles, "tile")}. `, op.steps.length > 0 &&
      html("button", { class: "link", onclick: () => showInTimeline(op) }, "Show in the timeline")),
    op.plan && html("p", {}, `Plan: ${op.plan}`),
    op.steps.length > 0
      ? [stepTable(op.steps), note("Cycles are those that the run waited for: a step that ran " +
        "while a slower tile did something else has none.")]
      : note("It has no step of its own: it is a view, or part of another op's step."));
  opDetail.scrollIntoView({ block: "nearest" });
}

function opsView() {
  const longest = largest(ops.map((op) => op.cycles));
  const bar = (op) => splitBar(PARTS.map((part) => [op[part], COLOURS[part]]), longest);
  opTable = new Table("op-table", [
    textColumn("Op", (op) => op.name),
    textColumn("Type", (op) => op.type),
    numberColumn("Cycles", (op) => op.cycles),
    { ...numberColumn("Where they go", (op) => op.cycles), show: bar },
    numberColumn("Of run", (op) => ratio(op.cycles, cycles.total), percent),
    numberColumn("Of peak", (op) => op.shareOfPeak, percent),
    numberColumn("Tiles", (op) => op.tiles),
    numberColumn("Bytes exchanged", (op) => op.exchanged_bytes),
    textColumn("Plan", (op) => op.plan),
  ], ops, { sortBy: "Cycles", choose: showOp });
  const filter = ({ target: input }) => {
    const words = input.value.toLowerCase();
    opTable.rows = ops.filter((op) => `${op.name} ${op.type}`.toLowerCase().includes(words));
    opTable.draw();
  };
  return [
    note("The model's nodes. “Of peak” compares an op's flops with what the matrix units of all " +
      "tiles could do in its cycles. Click a heading to sort."),
    html("div", { class: "controls" },
      html("input", { type: "search", placeholder: "Filter by name or type", oninput: filter }),
      legend(PARTS.map((part) => [part, COLOURS[part]]))),
    opTable.node,
    opDetail,
  ];
}

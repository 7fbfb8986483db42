// The profile, and the figures that several views derive from it.

const range = (count) => Array.from({ length: count }, (_, i) => i);
const sum = (items, of = (item) => item) => items.reduce((total, item) => total + of(item), 0);
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);
const ratio = (part, whole) => (whole > 0 ? part / whole : 0);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const topOf = (items, of, count) => [...items].sort((a, b) => of(b) - of(a)).slice(0, count);

const COLOURS = {
  compute: "#2f74c0", exchange: "#ee9a2b", sync: "#c9d0d9", host: "#3d9c74", chips: "#a583c9",
  ink: "#1d2733", limit: "#c2252f",
};

const profile = JSON.parse(document.getElementById("profile").textContent);
const { target, memory, cycles } = profile;
const hasRun = cycles !== undefined;
const allTiles = target.ipus * target.tiles;
const chipNames = (count) => range(count).map((chip) => `IPU ${chip}`);
const fullestTile = memory.peak_tile_bytes.indexOf(largest(memory.peak_tile_bytes));

function tileName(tile) {
  return `tile ${tile}` + (target.ipus > 1 ? ` (IPU ${Math.floor(tile / target.tiles)})` : "");
}

function opsWithSteps() {
  const all = profile.ops.map((op) => ({ ...op, steps: [] }));
  for (const step of profile.steps) all[step.op_index]?.steps.push(step);
  for (const op of all) {
    const ofKind = (kind) => op.steps.filter((step) => step.kind === kind);
    op.compute = sum(ofKind("compute"), (step) => step.cycles);
    op.exchange = sum(ofKind("exchange"), (step) => step.cycles);
    op.host = sum(ofKind("host"), (step) => step.cycles);
    op.sync = sum(op.steps, (step) => step.sync_cycles);
    // How long it would compute if all tiles shared the work, and if they also ran at peak.
    op.spread = sum(ofKind("compute"), (step) => step.all_tile_cycles) / allTiles;
    op.ideal = op.flops / (profile.peak_flops_per_tile_cycle[op.precision] * allTiles);
    op.shareOfPeak = op.flops > 0 && op.cycles > 0 ? op.ideal / op.cycles : null;
  }
  return all;
}

const ops = hasRun ? opsWithSteps() : [];
const PARTS = ["compute", "exchange", "sync", "host"];

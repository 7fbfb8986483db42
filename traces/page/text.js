// Numbers as people read them.

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

const commas = (number) => WHOLE.format(number);
const short = (number) => SHORT.format(number);
const counted = (number, noun) => `${commas(number)} ${noun}${number === 1 ? "" : "s"}`;

function percent(share) {
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

function scaled(number, base, units) {
  let unit = 0;
  for (; number >= base && unit + 1 < units.length; ++unit) number /= base;
  return `${short(number)} ${units[unit]}`;
}

const byteSize = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const duration = (seconds) => scaled(seconds * 1e9, 1000, ["ns", "µs", "ms", "s"]);
const flopRate = (rate) => scaled(rate, 1000, ["", "k", "M", "G", "T", "P"]) + "FLOP/s";

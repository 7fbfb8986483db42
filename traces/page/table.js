// A table that sorts by any column.

const FIRST_ROWS = 500;

const textColumn = (title, value, style = "") => ({ title, value, style, show: value });

/** A value of null has no meaning for its row. */
function numberColumn(title, value, format = commas) {
  const show = (row) => (value(row) === null ? "–" : format(value(row)));
  return { title, value, style: "number", show };
}

class Table {
  /** `sortBy` is a column's title. With `choose`, rows can be clicked. */
  constructor(id, columns, rows, { sortBy, choose } = {}) {
    Object.assign(this, { columns, rows, choose, limit: FIRST_ROWS, body: html("tbody") });
    this.heads = columns.map((column) =>
      html("th", { class: column.style }, button(column.title, () => this.sort(column))));
    this.node = html("div", { class: "scroll" },
      html("table", { id }, html("thead", {}, html("tr", {}, this.heads)), this.body));
    if (sortBy) this.sort(columns.find((column) => column.title === sortBy));
    else this.draw();
  }

  sort(column) {
    this.descending = column === this.sorted ? !this.descending : column.style === "number";
    this.sorted = column;
    for (const head of this.heads) head.removeAttribute("aria-sort");
    this.heads[this.columns.indexOf(column)]
      .setAttribute("aria-sort", this.descending ? "descending" : "ascending");
    this.draw();
  }

  ordered() {
    if (!this.sorted) return this.rows;
    const { value, style } = this.sorted;
    const compare = style === "number"
      ? (a, b) => (a ?? -1) - (b ?? -1)
      : new Intl.Collator("en", { numeric: true }).compare;
    const sign = this.descending ? -1 : 1;
    return [...this.rows].sort((a, b) => sign * compare(value(a), value(b)));
  }

  draw() {
    this.lines = new Map(this.ordered().slice(0, this.limit).map((row) => [row, this.line(row)]));
    const showAll = () => {
      this.limit = Infinity;
      this.draw();
    };
    refill(this.body, [...this.lines.values()], this.rows.length > this.limit &&
      html("tr", {}, html("td", {}, button(`Show all ${commas(this.rows.length)}`, showAll))));
    this.mark(this.chosen);
  }

  mark(row) {
    this.lines.get(this.chosen)?.classList.remove("chosen");
    this.lines.get(row)?.classList.add("chosen");
    this.chosen = row;
  }

  line(row) {
    const cells = this.columns.map(({ style, show }) =>
      html("td", style ? { class: style } : { title: show(row) }, show(row)));
    return html("tr", !this.choose ? {} : {
      tabindex: 0,
      onclick: () => this.choose(row),
      onkeydown: (event) => event.key === "Enter" && this.choose(row),
    }, cells);
  }
}

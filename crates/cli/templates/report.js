// Sorts, filters and shortens the tables. Without it, the page shows every row.
"use strict";

// The style sheet hides the rows after these, on a screen, until all are asked for.
const FIRST_ROWS = 10;
const collator = new Intl.Collator("en", { numeric: true });

function sortKey(cell) {
  if (cell.dataset.sort) return Number(cell.dataset.sort);
  if (cell.className === "number") return parseFloat(cell.textContent.replaceAll(",", "")) || 0;
  return cell.textContent;
}

// A number comes before a text, as a badge does before a plain cell of its column.
function compare(left, right) {
  if (typeof left !== typeof right) return typeof left === "number" ? -1 : 1;
  return typeof left === "number" ? left - right : collator.compare(left, right);
}

function button(onClick) {
  const element = document.createElement("button");
  element.type = "button";
  element.addEventListener("click", onClick);
  return element;
}

class Table {
  constructor(frame) {
    this.frame = frame;
    this.headers = [...frame.querySelectorAll("th")];
    this.body = frame.querySelector("tbody");
    this.rows = [...this.body.rows];
    this.words = [];
    this.toggle = button(() => {
      frame.classList.toggle("short");
      this.show();
    });
    this.count = document.createElement("span");
    this.footer = document.createElement("footer");
    this.footer.append(this.count, this.toggle);
    frame.append(this.footer);
    frame.classList.add("short", "labelled");
    this.headers.forEach((header, column) => {
      // On a phone, each cell shows its column's title.
      frame.style.setProperty(`--title-${column + 1}`, JSON.stringify(header.textContent));
      const sorter = button(() => this.sortBy(column));
      sorter.append(...header.childNodes);
      header.append(sorter);
    });
    this.describe(this.rows.length);
  }

  sortBy(column) {
    const header = this.headers[column];
    const now = header.getAttribute("aria-sort");
    // The largest amount is the one that people look for.
    const isAmount = header.className === "number" || this.rows.some((row) => row.cells[column].querySelector("ul"));
    const isDescending = now ? now === "ascending" : isAmount;
    this.headers.forEach((it) => it.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
    const keys = new Map(this.rows.map((row) => [row, sortKey(row.cells[column])]));
    this.rows.sort((left, right) => compare(keys.get(left), keys.get(right)) * (isDescending ? -1 : 1));
    this.show();
  }

  // Returns how many rows match.
  show() {
    const matches = (row) => {
      row.words ??= [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      return this.words.every((word) => row.words.includes(word));
    };
    const shown = document.createDocumentFragment();
    this.body.replaceChildren();
    this.rows.filter(matches).forEach((row) => shown.append(row));
    this.body.append(shown);
    this.describe(this.body.rows.length);
    return this.body.rows.length;
  }

  describe(count) {
    const isShort = this.frame.classList.contains("short");
    this.count.textContent = this.words.length ? `${count} of ${this.rows.length} rows match` : "";
    this.toggle.textContent = isShort ? `Show all ${count} rows` : `Show the first ${FIRST_ROWS}`;
    this.toggle.hidden = count <= FIRST_ROWS;
    this.footer.hidden = this.toggle.hidden && !this.words.length;
  }
}

const tables = [...document.querySelectorAll(".table")].map((frame) => new Table(frame));
const filter = document.querySelector(".filter");
const input = filter.querySelector("input");
filter.hidden = false;
input.addEventListener("input", () => {
  const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
  let count = 0;
  for (const table of tables) {
    table.words = words;
    count += table.show();
  }
  filter.querySelector("p").textContent = words.length ? `Rows with “${input.value.trim()}”: ${count}` : "";
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== input && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    input.select();
  }
});

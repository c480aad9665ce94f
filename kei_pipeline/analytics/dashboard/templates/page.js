// Filters, sorts and paginates the lists, draws the grid's cells, and remembers the reader's place.
// Text is never inserted as HTML.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const create = (tag, properties) => Object.assign(document.createElement(tag), properties);
const clamp = (value, lowest, highest) => Math.min(Math.max(value, lowest), highest);
const number = new Intl.NumberFormat("en").format;
const compareTexts = new Intl.Collator("en", { numeric: true }).compare;

const texts = new Map();
function getText(item) {
  if (!texts.has(item)) texts.set(item, item.textContent.toLowerCase());
  return texts.get(item);
}

// A status line with buttons for the previous and the next page.
class Pager {
  page = 0;

  constructor(element, onStep) {
    this.element = element;
    for (const button of all("button", element)) {
      button.addEventListener("click", () => {
        this.page += Number(button.dataset.step);
        onStep();
      });
    }
  }

  // Returns the items of the current page. `describe` turns a range of them into the status.
  slice(items, size, describe) {
    const last = Math.max(0, Math.ceil(items.length / size) - 1);
    this.page = clamp(this.page, 0, last);
    const start = this.page * size;
    const shown = items.slice(start, start + size);
    const [status, previous, next] = this.element.children;
    const range = `${number(start + 1)}–${number(start + shown.length)} of ${number(items.length)}`;
    status.textContent = describe(range);
    // Not `disabled`, which would drop the keyboard's focus on the last page.
    previous.ariaDisabled = this.page === 0;
    next.ariaDisabled = this.page === last;
    previous.hidden = next.hidden = last === 0;
    return shown;
  }
}

class PagedList {
  // For each control, by name: a function that takes its value and returns a test for an item.
  filters = {
    words(value) {
      const words = value.toLowerCase().split(/[\s`]+/);
      return (item) => words.every((word) => getText(item).includes(word));
    },
    having: (value) => (item) => item.dataset.having.includes(value),
  };

  constructor(root) {
    this.root = root;
    this.name = root.dataset.list;
    this.size = Number(root.dataset.size);
    this.items = all("[data-item]", root);
    this.shown = this.items.filter((item) => !item.hidden);
    this.controls = all(".controls [name]", root);
    this.headings = all("th[data-sort]", root);
    this.pager = new Pager(root.querySelector(".pager"), () => {
      this.draw();
      this.pager.element.scrollIntoView({ block: "nearest" });
    });
    root.addEventListener("input", () => this.restore({ ...this.state, page: 0, columns: 0 }));
    this.headings.forEach((heading, column) => {
      const button = create("button", { type: "button", textContent: heading.textContent });
      button.addEventListener("click", () => this.sortBy(column));
      heading.replaceChildren(button);
    });
  }

  get state() {
    const values = Object.fromEntries(this.controls.map(({ name, value }) => [name, value]));
    return { values, sort: this.sort, page: this.pager.page };
  }

  // Shows a state. What the state leaves out, or the page no longer offers, gets its default.
  restore({ values = {}, sort, page = 0 } = {}) {
    for (const control of this.controls) {
      const value = values[control.name] ?? "";
      if (control.value !== value) control.value = value;
      if (control.selectedIndex === -1) control.selectedIndex = 0;
    }
    const tests = this.controls.filter((c) => c.value).map((c) => this.filters[c.name](c.value));
    this.matches = this.items.filter((item) => tests.every((test) => test(item)));
    this.sort = this.headings[sort?.column] && sort;
    if (this.sort) this.sortMatches(sort);
    this.headings.forEach((heading, column) => {
      heading.ariaSort = column === sort?.column ? sort.order : null;
    });
    this.pager.page = page;
    this.draw();
  }

  // Numbers start with the largest and texts with A. A third click restores the original order.
  sortBy(column) {
    const orders = ["ascending", "descending"];
    if (this.isNumeric(column)) orders.reverse();
    const order = orders[orders.indexOf(this.headings[column].ariaSort) + 1];
    this.restore({ ...this.state, sort: order && { column, order }, page: 0 });
  }

  isNumeric(column) {
    return column > 0 && this.matches.every((row) => !isNaN(this.getValue(row, column)));
  }

  getValue(row, column) {
    const cell = row.cells[column];
    return cell.dataset.value ?? cell.textContent.trim();
  }

  // Rows without a value come last in both orders.
  sortMatches({ column, order }) {
    const compare = this.isNumeric(column) ? (a, b) => a - b : compareTexts;
    const sign = order === "ascending" ? 1 : -1;
    this.matches = this.matches
      .map((row) => [this.getValue(row, column), row])
      .sort(([a], [b]) => (a === "") - (b === "") || sign * compare(a, b))
      .map(([, row]) => row);
  }

  draw() {
    for (const item of this.shown) item.hidden = true;
    const describe = (range) => (this.matches.length ? range : "Nothing matches.");
    this.shown = this.pager.slice(this.matches, this.size, describe);
    for (const item of this.shown) item.hidden = false;
    this.root.querySelector("tbody")?.append(...this.shown);
    this.pager.element.hidden = this.shown.length === this.items.length;
  }

  reveal(item) {
    this.restore({ page: Math.floor(this.items.indexOf(item) / this.size) });
  }
}

// Only visible rows get cells, since 10,000 rules by 60 agents would need 600,000.
class RuleGrid extends PagedList {
  static FIXED_COLUMNS = 2; // the rule and its status, which the HTML has

  constructor(root) {
    super(root);
    this.patterns = JSON.parse(document.getElementById("patterns").textContent);
    this.agentHeadings = all("th.agent", root);
    this.agents = this.agentHeadings.map((heading) => heading.textContent);
    this.columnPager = new Pager(root.querySelector(".column-pager"), () => this.drawCells());
    Object.assign(this.filters, {
      level: (value) => (row) => row.dataset.item === value,
      status: (value) => (row) => row.dataset.status.includes(value),
      agent: (value) => (row) => {
        const names = this.getCells(row).map(([column]) => `agent:${this.agents[column]}`);
        return value === "none" ? !names.length : names.includes(value);
      },
    });
    let width = root.clientWidth;
    addEventListener("resize", () => {
      if (width !== root.clientWidth) this.drawCells();
      width = root.clientWidth;
    });
  }

  get state() {
    return { ...super.state, columns: this.columnPager.page };
  }

  restore(state = {}) {
    this.columnPager.page = state.columns ?? 0;
    super.restore(state);
  }

  getCells(row) {
    return this.patterns[row.dataset.pattern];
  }

  getValue(row, column) {
    return column < RuleGrid.FIXED_COLUMNS ? super.getValue(row, column) : this.getCells(row).length;
  }

  draw() {
    super.draw();
    const { level } = this.state.values;
    this.headings[0].firstChild.textContent = level[0].toUpperCase() + level.slice(1);
    this.drawCells();
  }

  drawCells() {
    if (!this.agents.length) return;
    const columns = this.chooseColumns();
    for (const list of all(".holders", this.root)) list.remove();
    for (const heading of this.agentHeadings) heading.hidden = true;
    for (const column of columns) this.agentHeadings[column].hidden = false;
    this.root.querySelector("thead tr").append(...columns.map((c) => this.agentHeadings[c]));
    for (const row of this.shown) {
      getText(row); // before cells are added, so that a search does not match them
      for (const cell of [...row.cells].slice(RuleGrid.FIXED_COLUMNS)) cell.remove();
      const cells = new Map(columns.map((column) => [column, create("td", { className: "agent" })]));
      for (const [column, share, reason] of this.getCells(row)) {
        const title = `${this.agents[column]}: ${reason}`;
        const square = create("i", { className: "included", role: "img", title });
        square.style.setProperty("--share", share);
        cells.get(column)?.append(square);
      }
      row.append(this.createCountCell(row), ...cells.values());
    }
  }

  // If the agents do not all fit, those that get any of the visible rows are shown a page at a time.
  chooseColumns() {
    const style = getComputedStyle(this.root.querySelector("table"));
    const measure = (name) => parseFloat(style.getPropertyValue(name));
    const room = this.root.clientWidth - measure("--reserved-width");
    const size = Math.max(0, Math.floor(room / measure("--agent-width")));
    const everyAgent = [...this.agents.keys()];
    const isPaged = size > 0 && size < everyAgent.length;
    this.columnPager.element.hidden = !isPaged || !this.shown.length;
    if (!isPaged) return everyAgent.slice(0, size);

    const used = new Set(this.shown.flatMap((row) => this.getCells(row).map(([column]) => column)));
    const isChosen = (column) => this.state.values.agent === `agent:${this.agents[column]}`;
    const columns = everyAgent.filter((c) => used.has(c)).sort((a, b) => isChosen(b) - isChosen(a));
    const others = everyAgent.length - columns.length;
    return this.columnPager.slice(columns, size, (range) => {
      if (!columns.length) return "No agent gets any of these rows.";
      return `Agents ${range}.${others ? ` Not shown: ${others} with none of these rows.` : ""}`;
    });
  }

  // The row's number of agents, as a button that lists them in a row below.
  createCountCell(row) {
    const count = this.getCells(row).length;
    if (!count) return create("td", { className: "n soft", textContent: "none" });
    const button = create("button", { type: "button", textContent: number(count) });
    Object.assign(button, { ariaLabel: `List the agents (${count})`, ariaExpanded: false });
    button.addEventListener("click", () => {
      button.ariaExpanded = button.ariaExpanded === "false";
      if (button.ariaExpanded === "true") row.after(this.createAgentList(row));
      else row.nextElementSibling.remove();
    });
    const cell = create("td", { className: "n" });
    cell.append(button);
    return cell;
  }

  createAgentList(row) {
    const list = create("dl");
    for (const [reason, cells] of Map.groupBy(this.getCells(row), (cell) => cell[2])) {
      const names = cells.map(([column]) => this.agents[column]).join(", ");
      list.append(create("dt", { textContent: names }), create("dd", { textContent: reason }));
    }
    const holders = create("tr", { className: "holders" });
    Object.assign(holders.insertCell(), { colSpan: row.cells.length }).append(list);
    return holders;
  }
}

// Each entry of the browser's history holds the state of every list, and what is expanded.
// The browser itself restores the scroll position.
class Place {
  constructor(lists) {
    this.lists = lists;
    this.details = new Map(
      all("details[data-name]").map((each) => [`${each.closest("section").id} ${each.dataset.name}`, each]),
    );
    this.restore(history.state ?? { lists: {} });
    // A plain link to a section makes an entry with no state, and leaves the lists as they are.
    addEventListener("popstate", ({ state }) => (state ? this.restore(state) : this.save()));
    for (const type of ["click", "input"]) document.addEventListener(type, () => this.save());
    document.addEventListener("toggle", () => this.save(), { capture: true });
  }

  save() {
    const lists = Object.fromEntries(this.lists.map((list) => [list.name, list.state]));
    const open = [...this.details].filter(([, each]) => each.open).map(([name]) => name);
    history.replaceState({ lists, open }, "");
  }

  restore({ lists, open }) {
    for (const list of this.lists) list.restore(lists[list.name]);
    if (open) for (const [name, each] of this.details) each.open = open.includes(name);
  }

  // Follows a link that also changes a list: a rule's id opens the history of its fragment, and a
  // figure of the overview filters the list that it counts.
  follow(event) {
    const link = event.target.closest("a.id, a[data-filter]");
    const list = link && this.lists.find((each) => `#${each.name}` === link.hash);
    if (!list) return;
    const name = link.textContent.replace(/#[0-9a-f]+$/, "");
    const fragment = list.items.find((item) => item.dataset.name === name);
    if (!fragment && !link.dataset.filter) return;
    event.preventDefault();
    this.save();
    history.pushState(null, "", link.hash);
    if (fragment) {
      list.reveal(fragment);
      fragment.open = true;
    } else {
      list.restore({ values: Object.fromEntries(new URLSearchParams(link.dataset.filter)) });
    }
    (fragment ?? list.root.closest("section")).scrollIntoView();
    (fragment ?? list.root).querySelector("summary, input").focus({ preventScroll: true });
  }
}

// Highlights, on the map, the lanes and the arrow of the commit that is hovered or focused.
function highlightOnMap(panel) {
  const { intent, landed } = panel?.dataset ?? {};
  for (const mark of all(".reef .lane")) {
    const lanes = all("[data-lane]", mark).map((lane) => lane.dataset.lane);
    const isRelated = lanes.includes(intent) || lanes.includes(landed);
    mark.classList.toggle("dim", Boolean(panel) && !isRelated);
  }
  for (const arrow of all(".reef .drift")) {
    const isRelated = arrow.dataset.intent === intent && arrow.dataset.landed === landed;
    arrow.classList.toggle("dim", Boolean(panel) && !isRelated);
  }
}
// Marks, in the menu, the section at the top of the window.
function markCurrentSection() {
  const links = all("nav a");
  const hasStarted = (link) => document.querySelector(link.hash).getBoundingClientRect().top < 120;
  const current = links.findLast(hasStarted) ?? links[0];
  for (const link of links) link.ariaCurrent = link === current ? "location" : null;
}

// The theme is the system's until the reader chooses the other one.
const theme = {
  system: matchMedia("(prefers-color-scheme: dark)"),
  style: document.documentElement.style,

  get isDark() {
    return this.style.colorScheme ? this.style.colorScheme === "dark" : this.system.matches;
  },

  load() {
    this.withStorage((storage) => (this.style.colorScheme = storage.getItem("kei.theme") ?? ""));
  },

  toggle() {
    const chosen = this.isDark ? "light" : "dark";
    this.style.colorScheme = (chosen === "dark") === this.system.matches ? "" : chosen;
    this.withStorage((storage) => storage.setItem("kei.theme", this.style.colorScheme));
  },

  withStorage(use) {
    try {
      use(localStorage);
    } catch {
      // A sandboxed page, such as a CI artifact, has no storage.
    }
  },
};

function start() {
  const createList = (root) => new (root.dataset.list === "grid" ? RuleGrid : PagedList)(root);
  const place = new Place(all("[data-list]").map(createList));
  document.body.addEventListener("click", (event) => place.follow(event));
  for (const type of ["pointerover", "focusin"]) {
    document.addEventListener(type, (event) => highlightOnMap(event.target.closest(".panel")));
  }
  addEventListener("scroll", markCurrentSection);
  markCurrentSection();

  const button = document.getElementById("theme");
  const showTheme = () => (button.ariaPressed = theme.isDark);
  button.addEventListener("click", () => {
    theme.toggle();
    showTheme();
  });
  theme.system.addEventListener("change", showTheme);
  showTheme();
}

theme.load(); // before the first paint
addEventListener("DOMContentLoaded", start);

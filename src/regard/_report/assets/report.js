// Rendering and interaction. User data enters the DOM only through `textContent`, `append` and
// attributes, none of which parse markup.

const RANKING_PAGE_SIZE = 10;
const MAX_WIDE_TICKS = 8;
const MAX_NARROW_TICKS = 3;

const formatNumber = (value) => value.toLocaleString("en");
const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
const toPercentage = (share) => Math.round(100 * share);
const formatPercent = (share) =>
  share > 0 && share < 0.005
    ? "<1%"
    : share >= 0.995 && share < 1
      ? ">99%"
      : `${toPercentage(share)}%`;

function createElement(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function createSvgElement(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function createButton(className, action, ...children) {
  const node = createElement("button", className, ...children);
  node.addEventListener("click", action);
  return node;
}

// Each name is wrapped in <bdi>, so that a right-to-left name does not reorder its neighbours.
const joinNames = (names) =>
  names
    .filter(Boolean)
    .flatMap((name) => [" · ", createElement("bdi", "", name)])
    .slice(1);

// Returns the nodes of `part`, which starts at `offset` in its quote, with `spans` highlighted.
function highlightSpans(part, offset, spans) {
  const nodes = [];
  let position = 0;
  for (const span of spans) {
    const [start, end] = [Math.max(position, span[0] - offset), span[1] - offset];
    if (start >= Math.min(end, part.length)) continue;
    nodes.push(part.slice(position, start));
    nodes.push(createElement("strong", "match", part.slice(start, end)));
    position = end;
  }
  return [...nodes, part.slice(position)];
}

function createQuoteItem(quote) {
  const { name, tone } = labels[labelCodes[quote.opinion]];
  const spans = findMatches(quote.parts.join(""), view.query);
  const paragraph = createElement(
    "p",
    "",
    ...quote.parts.flatMap((part, index) => {
      const nodes = highlightSpans(part, quote.parts.slice(0, index).join("").length, spans);
      return index % 2 ? [createElement("mark", "", ...nodes)] : nodes;
    }),
  );
  paragraph.dir = quote.direction;
  const confidence = quote.confidence !== null && `${toPercentage(quote.confidence)}% sure`;
  const details = joinNames([name, confidence, quote.location, ...getGroupNames(quote), quote.day]);
  const item = createElement(
    "li",
    tone,
    paragraph,
    createElement("p", "note", createElement("span", "swatch"), ...details),
  );
  item.tabIndex = -1;
  return item;
}

// `markedCodes` are the periods to highlight.
function drawTrend(scope, open, markedCodes = []) {
  const statistics = splitScope(scope, timeline).sort((a, b) => a.code - b.code);
  if (!statistics.length) return null;
  const { names } = timeline;
  const noun = hasTextShare(scope) ? data.textNoun : data.noun;
  const maxShare = Math.max(
    ...statistics.map((statistic) => Math.min(statistic.high, statistic.share + 0.2)),
  );
  const steps = maxShare > 0.2 ? 5 : 50;
  const top = Math.max(1, Math.ceil(maxShare * steps)) / steps;
  const maxDenominator = Math.max(...statistics.map((statistic) => statistic.denominator));
  const toY = (share) => 100 * (1 - Math.min(1, share / top));
  const formatPoints = (run, key) =>
    run
      .map((statistic) => `${(100 * (statistic.code + 0.5)) / names.length},${toY(statistic[key])}`)
      .join(" ");
  const runs = [];
  for (const statistic of statistics) {
    if (runs.at(-1)?.at(-1).code !== statistic.code - 1) runs.push([]);
    runs.at(-1).push(statistic);
  }
  const wideStep = Math.ceil(names.length / MAX_WIDE_TICKS);
  const narrowStep = wideStep * Math.ceil(names.length / wideStep / MAX_NARROW_TICKS);
  const columns = names.map((name, code) => {
    const visibility = code % narrowStep === 0 ? "all" : code % wideStep === 0 ? "wide" : "none";
    const tick = createElement("span", `tick ${visibility}`, name);
    const statistic = statistics.find((candidate) => candidate.code === code);
    if (!statistic) return createElement("div", "", tick);
    const [dot, bar] = [`${toY(statistic.share)}%`, (100 * statistic.denominator) / maxDenominator];
    const column = createButton(
      markedCodes.includes(code) ? "marked" : "",
      () => open({ ...scope, period: [code, code, name] }),
      createSvgElement(
        "svg",
        { class: "point" },
        createSvgElement("circle", { cx: "50%", cy: dot, r: 3.5 }),
        createSvgElement("text", { x: "50%", y: dot, dy: -9 }, formatPercent(statistic.share)),
      ),
      createSvgElement(
        "svg",
        { class: "volume" },
        createSvgElement("rect", { x: "18%", width: "64%", y: `${100 - bar}%`, height: `${bar}%` }),
        createSvgElement(
          "text",
          { x: "50%", y: `${100 - bar}%`, dy: -4 },
          formatNumber(statistic.denominator),
        ),
      ),
      tick,
    );
    column.title =
      `${name}: ${formatPercent(statistic.share)} ${labels[0].name} ` +
      `(${toPercentage(statistic.low)}–${toPercentage(statistic.high)}%) of ${formatCount(statistic.denominator, noun)}`;
    column.ariaLabel = column.title;
    return column;
  });
  const formatBand = (run) =>
    `${formatPoints(run, "high")} ${formatPoints([...run].reverse(), "low")}`;
  const densityClass = names.length > 12 ? "many" : names.length > 6 ? "several" : "";
  const chart = createElement(
    "div",
    `trend ${labels[0].tone}`,
    createElement(
      "div",
      "axis",
      ...[top, top / 2, 0].map((share) => createElement("span", "", formatPercent(share))),
    ),
    createElement("span", "caption", `${noun}s`),
    createSvgElement(
      "svg",
      { class: "curve", viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      createSvgElement("path", { d: "M0 0H100M0 50H100M0 100H100" }),
      ...runs.map((run) => createSvgElement("polygon", { points: formatBand(run) })),
      ...runs.map((run) => createSvgElement("polyline", { points: formatPoints(run, "share") })),
    ),
    createElement("div", `columns ${densityClass}`, ...columns),
  );
  for (const decoration of chart.querySelectorAll(".axis, .caption, .curve"))
    decoration.ariaHidden = "true";
  return chart;
}

// Returns a table of `scope` split by one facet, by descending count of the focus label.
function createRanking(scope, facetIndex, open) {
  const facet = facets[facetIndex];
  const statistics = splitScope(scope, facet)
    .filter((statistic) => statistic.total)
    .sort((a, b) => b.numerator - a.numerator || b.total - a.total);
  if (!statistics.length) return null;
  const isTextShare = facet.isGroup ? hasTextShare(scope) : facet.isTextShare;
  const createRow = ({ code, numerator, denominator, share }) => {
    const narrowedScope = { ...scope, [facet.isGroup ? "group" : "subject"]: [facetIndex, code] };
    const name = createButton(
      "link",
      () => open(narrowedScope),
      createElement("bdi", "", facet.names[code]),
    );
    return createElement(
      "tr",
      "",
      createElement("th", "", name),
      createElement("td", "n", formatNumber(numerator)),
      createElement("td", "of note", `of ${formatNumber(denominator)}`),
      createElement("td", "n", createElement("b", "", formatPercent(share))),
    );
  };
  const body = createElement("tbody", "", ...statistics.slice(0, RANKING_PAGE_SIZE).map(createRow));
  const more = createButton(
    "action more",
    () => {
      const shown = body.rows.length;
      body.append(...statistics.slice(shown, 10 * shown).map(createRow));
      more.hidden = body.rows.length === statistics.length;
      body.rows[shown].querySelector("button").focus();
    },
    `Show more of the ${formatNumber(statistics.length)}`,
  );
  more.hidden = statistics.length <= RANKING_PAGE_SIZE;
  const count = createElement("th", "n", `${labels[0].name} ${isTextShare ? data.textNoun : data.noun}s`);
  count.colSpan = 3;
  const head = createElement(
    "thead",
    "",
    createElement("tr", "", createElement("th", "", facet.heading), count),
  );
  return createElement("div", "parts", createElement("table", "ranking", head, body), more);
}

// Returns the trend chart, and a ranking for each facet that can narrow `scope` further.
function createBreakdown(scope, open) {
  const kind = scope.subject && facets[scope.subject[0]].kind;
  const canNarrow = (facet) =>
    facet.isGroup
      ? !scope.group && facet.names.length > 1
      : facet.kind === "reason"
        ? kind === "topic" || kind === "cluster"
        : !kind && facet.kind !== "cluster" && facet !== facets[scope.group?.[0]];
  const chart = timeline && !scope.period && drawTrend(scope, open);
  const share = hasTextShare(scope)
    ? `The share of ${data.textNoun}s that are ${labels[0].word} about it`
    : `The ${labels[0].word} share`;
  return [
    ...(chart ? [createElement("h3", "", `${share}, by ${timeline.unit}`), chart] : []),
    ...facets
      .map((facet, facetIndex) => canNarrow(facet) && createRanking(scope, facetIndex, open))
      .filter(Boolean),
  ];
}

// The quote panel. A view has a scope, a label (null for all labels) and a search query. Each view
// is stored in a history entry, so that Back closes it, and Forward or a reload restores it.

const QUOTE_PAGE_SIZE = 25;
const LISTING_PAGE_SIZE = 100;
const MAX_SUGGESTIONS = 4;

const panel = document.querySelector("dialog");
const panelSearch = panel.querySelector("input");
const moreQuotes = panel.querySelector(".reading .more");
let view = null;
let matches = [];

function openView(scope, label, query = "") {
  history.pushState({ scope, label, query, depth: (view?.depth ?? 0) + 1, page: data.id }, "");
  restoreView();
}

function restoreView() {
  // After the file is regenerated, the codes in an older entry mean something else.
  view = history.state?.page === data.id ? { ...history.state } : null;
  if (!view) return panel.close();
  if (!panel.open) panel.showModal();
  drawView();
}

function updateView(changes) {
  Object.assign(view, changes);
  drawQuotes();
  history.replaceState({ ...history.state, ...changes }, "");
}

function drawView() {
  const { subject, group, period } = view.scope;
  view.counts = splitScope(view.scope)[0].counts;
  view.quotes = quotes.filter((quote) => hasOpinion(view.scope, quote.opinion));
  const names = joinNames([
    subject && getValueName(subject),
    period?.[2],
    group && getValueName(group),
  ]);
  panel.querySelector("h2").replaceChildren(...(names.length ? names : [`All ${data.noun}s`]));
  panel.querySelector(".back").hidden = view.depth === 1;
  panel
    .querySelector(".breakdown")
    .replaceChildren(...createBreakdown(view.scope, (scope) => openView(scope, view.label)));
  const createChoice = (label, ...content) =>
    createButton(
      "action",
      () => updateView({ label }),
      ...content,
    );
  panel
    .querySelector(".choices")
    .replaceChildren(
      createChoice(null, `All ${formatNumber(view.counts.reduce((sum, count) => sum + count))}`),
      ...labels.map(({ name, tone }, i) =>
        createChoice(
          i,
          createElement("span", `swatch ${tone}`),
          `${name} ${formatNumber(view.counts[i])}`,
        ),
      ),
    );
  panelSearch.value = view.query;
  drawQuotes();
  panel.scrollTop = 0;
  panel.querySelector("h2").focus();
}

function drawQuotes() {
  const { label, query, counts, quotes: viewQuotes } = view;
  const labelQuotes = viewQuotes.filter(
    (quote) => label === null || labelCodes[quote.opinion] === label,
  );
  const total = label === null ? counts.reduce((sum, count) => sum + count) : counts[label];
  const noun = label === null ? data.noun : `${labels[label].word} ${data.noun}`;
  matches = filterQuotes(labelQuotes, query);
  const source =
    labelQuotes.length < total
      ? `a sample of ${formatNumber(labelQuotes.length)} from ${formatCount(total, noun)}`
      : formatCount(total, noun);
  panel.querySelector("[role=status]").textContent = query.trim()
    ? `${formatNumber(matches.length)} with “${query.trim()}” in ${source}.`
    : total
      ? `Quoting ${source}, the surest first.`
      : `There are no ${noun}s here.`;
  panel
    .querySelectorAll(".choices button")
    .forEach((node, i) => node.setAttribute("aria-pressed", i - 1 === (label ?? -1)));
  panel.querySelector(".quotes").replaceChildren();
  addQuotes(QUOTE_PAGE_SIZE);
}

function addQuotes(count) {
  const list = panel.querySelector(".quotes");
  const shown = list.children.length;
  list.append(...matches.slice(shown, shown + count).map(createQuoteItem));
  moreQuotes.hidden = list.children.length === matches.length;
  return list.children[shown];
}

document.addEventListener("click", (event) => {
  const { figure: scopeIndex, label, query } = event.target.closest("[data-figure]")?.dataset ?? {};
  if (!scopeIndex) return;
  const [subject, group, period] = data.scopes[scopeIndex];
  openView({ subject, group, period }, label ? Number(label) : null, query);
});
addEventListener("popstate", restoreView);
addEventListener("beforeprint", () => panel.open && addQuotes(matches.length));
panel.addEventListener("close", () => {
  if (view && !panel.open) {
    history.go(-view.depth);
    view = null;
  }
});
panel.addEventListener("mousedown", (event) => {
  if (event.clientX < panel.getBoundingClientRect().left) panel.close();
});
panel.querySelector(".close").addEventListener("click", () => panel.close());
panel.querySelector(".back").addEventListener("click", () => history.back());
moreQuotes.addEventListener("click", () => addQuotes(QUOTE_PAGE_SIZE).focus());
panelSearch.addEventListener("input", () => updateView({ query: panelSearch.value }));

// Searchable and sortable tables.

// Returns the values of all facets that match a search, as suggestions beside the searched table.
function findFacetValues(matches) {
  return [...facets.entries()].reverse().flatMap(([facetIndex, facet]) => {
    if (facet.kind === "reason" || facet.kind === "cluster") return [];
    facet.searchText ??= facet.names.map(toNameSearchText);
    return facet.searchText.flatMap((text, code) => (matches(text) ? [[facetIndex, code]] : []));
  });
}

function createSuggestion(part) {
  const { isGroup, heading } = facets[part[0]];
  const scope = { ...FULL_SCOPE, [isGroup ? "group" : "subject"]: part };
  const name = createElement("bdi", "", getValueName(part));
  return createButton("action", () => openView(scope, null), `${heading}: `, name);
}

function initializeListing(listing) {
  const body = listing.querySelector("tbody");
  const search = listing.querySelector("input");
  const searchQuotes = listing.querySelector(".search-quotes");
  const more = listing.querySelector(".more");
  const rows = [...body.rows].map((node) => ({ node, name: node.cells[0].textContent }));
  let ordered = rows;
  let limit = Number(listing.dataset.page);

  function drawRows() {
    const query = search.value.trim();
    const matches = createNameMatcher(query);
    const found = ordered.filter(
      (row) => !query || matches((row.searchText ??= toNameSearchText(row.name))),
    );
    const shown = found.slice(0, limit).map((row) => row.node);
    for (const node of shown) node.hidden = false;
    body.replaceChildren(...shown);
    more.hidden = found.length <= limit;
    const status =
      found.length === 0
        ? "No name in this list matches."
        : shown.length === rows.length
          ? ""
          : `Showing ${formatNumber(shown.length)} of ${formatNumber(found.length)}${query ? " found" : ""}.`;
    listing.querySelector("[role=status]").textContent = status;
    listing.querySelector(".printed").textContent = status;
    const quoteCount = query ? filterQuotes(quotes, search.value).length : 0;
    searchQuotes.hidden = quoteCount === 0;
    searchQuotes.textContent = `Read ${formatCount(quoteCount, "quote")} with these words`;
    const listedNames = new Set(found.map((row) => row.name));
    const suggestions = query
      ? findFacetValues(matches).filter((part) => !listedNames.has(getValueName(part)))
      : [];
    listing
      .querySelector(".choices")
      .replaceChildren(...suggestions.slice(0, MAX_SUGGESTIONS).map(createSuggestion));
  }

  function sortBy(heading) {
    const column = heading.cellIndex;
    const previousOrder = heading.getAttribute("aria-sort");
    const ascending = previousOrder ? previousOrder === "descending" : column === 0;
    const getValue = ({ node }) => {
      const cell = node.cells[column];
      return Number(cell.dataset.value ?? cell.textContent.replaceAll(",", ""));
    };
    const byName = new Intl.Collator("en", { numeric: true }).compare;
    const compare =
      column === 0 ? (a, b) => byName(a.name, b.name) : (a, b) => getValue(a) - getValue(b);
    ordered = [...rows].sort(ascending ? compare : (a, b) => compare(b, a));
    listing.querySelector("[aria-sort]").removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    drawRows();
  }

  for (const sortButton of listing.querySelectorAll("thead button")) {
    sortButton.addEventListener("click", () => sortBy(sortButton.parentElement));
  }
  search.addEventListener("input", drawRows);
  searchQuotes.addEventListener("click", () => openView(FULL_SCOPE, null, search.value));
  more.addEventListener("click", () => {
    const shown = limit;
    limit += LISTING_PAGE_SIZE;
    drawRows();
    body.rows[shown].querySelector("button").focus();
  });
  listing.querySelector(".tools").hidden = false;
  drawRows();
}

for (const placeholder of document.querySelectorAll("[data-trend]")) {
  const [subject, group, period] = data.scopes[placeholder.dataset.trend];
  const markedCodes = placeholder.dataset.marked.split(" ").filter(Boolean).map(Number);
  placeholder.replaceWith(
    drawTrend({ subject, group, period }, (scope) => openView(scope, null), markedCodes),
  );
}
document.querySelectorAll(".listing").forEach(initializeListing);
document.querySelector(".hint").hidden = false;
restoreView();

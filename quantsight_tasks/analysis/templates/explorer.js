// The question explorer: a list to search, filter and sort, with a chart for each question.
"use strict";

const PAGE_SIZE = 10;
const CHART_WIDTH = 760;

function unpack(board, questions) {
  return board.questions.map(({ question, forecasts, ...figures }) => ({
    ...questions[question],
    ...figures,
    referenceQuantiles: board.references[question] ?? [],
    forecasts: forecasts.map(([run, epoch, lower, upper, score, ...quantiles]) => {
      const { name, route, epochs } = board.runs[run];
      return { name: epochs > 1 ? `${name}, epoch ${epoch}` : name, route, epoch, lower, upper, score, quantiles };
    }),
  }));
}

function forecastTable(question) {
  const rows = question.forecasts.map((forecast, place) => {
    const route = `${forecast.route}/samples/sample/${question.route}/${forecast.epoch}`;
    const link = html("a", { href: viewerLink(route), "data-route": route, target: "_blank" }, "Open");
    const byName = question.forecasts.filter(({ name }) => name < forecast.name).length;
    return html(
      "tr",
      {},
      html("td", { class: "name text", "data-order": byName }, forecast.name),
      html("td", { "data-order": forecast.lower ?? "" }, intervalText(forecast)),
      html("td", { "data-order": forecast.score ?? "" }, forecast.score?.toFixed(2) ?? "–"),
      html("td", { "data-order": place }, link),
    );
  });
  const headers = ["Model", "Interval", "Score", "Sample"].map((heading, place) =>
    html("th", { class: place ? "" : "name text" }, html("button", {}, heading)),
  );
  const table = html("table", {}, html("thead", {}, html("tr", {}, ...headers)), html("tbody", {}, ...rows));
  return html("div", { class: "scroll" }, table);
}

function questionFigure(question, caption, width) {
  const [lower, upper] = [question.reference_lower, question.reference_upper].map((bound) => Number(bound?.toPrecision(5)));
  const quantiles = question.referenceQuantiles;
  const reference = question.reference_lower === null ? [] : [{ name: "The reference's 90% interval", lower, upper, quantiles }];
  const draw = (heading, across) => intervalChart(question, [...question.forecasts, ...reference], heading, across);
  const button = html("button", { class: "link" }, "Download this chart");
  button.addEventListener("click", () => {
    const text = new XMLSerializer().serializeToString(draw([question.question, ...caption], CHART_WIDTH));
    save(`${question.sample_id}.svg`, new Blob([text], { type: "image/svg+xml" }));
  });
  return html("figure", {}, draw([], Math.min(width, CHART_WIDTH)), button);
}

function questionRow(question, caption) {
  const facts = [
    question.truth === null ? question.status : `truth ${numberText(question.truth)} ${question.unit}`,
    question.score !== null && `mean score ${question.score.toFixed(2)}`,
    question.disagreement !== null && `disagreement ${question.disagreement.toFixed(2)}`,
    question.domain,
  ];
  const summary = html("summary", {}, question.question, html("small", {}, facts.filter(Boolean).join(" · ")));
  const row = html("details", {}, summary);
  const draw = () => row.append(questionFigure(question, caption, row.clientWidth || CHART_WIDTH), forecastTable(question));
  row.addEventListener("toggle", draw, { once: true });
  return row;
}

function startExplorer(section) {
  const { questions, boards } = readJson(section.dataset.answers);
  const part = (name) => section.querySelector(`[data-part="${name}"]`);
  let matches, caption;

  function showMore() {
    const list = part("list");
    const next = matches.slice(list.children.length, list.children.length + PAGE_SIZE);
    list.append(...next.map((question) => questionRow(question, caption)));
    part("count").textContent = `Showing ${list.children.length} of ${numberText(matches.length)} matching questions.`;
    part("more").hidden = list.children.length === matches.length;
  }

  function update() {
    const board = boards[part("board").selectedIndex];
    const words = part("search").value.toLowerCase().split(/\s+/);
    const [column, direction] = part("sort").value.split(" ");
    const isChosen = (question, name) => !part(name).value || question[name] === part(name).value;
    caption = board.caption;
    section.closest("section").querySelector(".scope").textContent = caption.join(" ");
    matches = unpack(board, questions).filter((question) => {
      const text = `${question.question} ${question.sample_id}`.toLowerCase();
      return isChosen(question, "domain") && isChosen(question, "status") && words.every((word) => text.includes(word));
    });
    matches.sort((a, b) => (a[column] === null) - (b[column] === null) || direction * (a[column] - b[column]));
    part("list").replaceChildren();
    showMore();
    part("list").firstChild?.setAttribute("open", "");
  }

  for (const name of ["board", "search", "domain", "status", "sort"]) part(name).addEventListener("input", update);
  part("more").addEventListener("click", showMore);
  onRestoredControls(update);
}

document.querySelectorAll("[data-answers]").forEach(startExplorer);

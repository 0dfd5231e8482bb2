// A round's questions, each drawn as its history, and beside that every forecast and the outcome.
"use strict";

const ROUND = readJson("round");
const PLOT_HEIGHT = 190;
const LABEL_CHARACTERS = 16;
const picker = document.getElementById("picked");

function forecastsOf(question) {
  return question.forecasts.map(([score, held, quantiles], place) => {
    const [name, key] = ROUND.entrants[place];
    const [lower, upper] = quantiles?.length ? [quantiles[1], quantiles.at(-2)] : [null, null];
    return { name, key, score, held, lower, upper, quantiles: quantiles ?? [], skipped: !quantiles };
  });
}

// One slip of unit would flatten all else, so a bound far from the rest is cut off.
function valueRange(known, forecasts) {
  const middle = (values) => values.sort((a, b) => a - b).slice((values.length - 1) >> 1)[0];
  const given = forecasts.filter(({ lower }) => lower !== null).map(({ quantiles }) => quantiles);
  const [lows, highs] = [given.map((nine) => nine[0]), given.map((nine) => nine.at(-1))];
  const core = given.length ? [...known, middle(lows), middle(highs)] : known;
  const [least, most] = [Math.min(...core), Math.max(...core)];
  const reach = most - least;
  return [Math.max(Math.min(least, ...lows), least - reach), Math.min(Math.max(most, ...highs), most + reach)];
}

function forecastMarks(forecast, { truth, unit }, x, room, y, [least, most]) {
  const { name, quantiles } = forecast;
  const marks = barsOf(forecast).map((bar) => {
    const missed = truth !== null && (truth < bar.lower || truth > bar.upper);
    const width = Math.max(1, bar.height * Math.min(1, room / 17));
    const box = { x: x - width / 2, y: y(bar.upper) - 1, width, height: y(bar.lower) - y(bar.upper) + 2 };
    const tip = `${name}\n${bar.level}${intervalText(bar)} ${unit}${missed ? "\nMissed" : ""}`;
    return svg("rect", { ...box, fill: missed ? MISSED : HELD, "aria-label": tip });
  });
  if (marks.length) {
    const median = { x1: x - room / 3, x2: x + room / 3, y1: y(quantiles[4]), y2: y(quantiles[4]) };
    marks.push(svg("line", { ...median, stroke: "#ffffff", "aria-label": `${name}\nMedian: ${numberText(quantiles[4])} ${unit}` }));
  }
  if (quantiles.at(-1) > most) marks.push(svg("path", { d: `M${x} ${y(most) - 8} l4 6 h-8 z`, fill: INK }));
  if (quantiles[0] < least) marks.push(svg("path", { d: `M${x} ${y(least) + 8} l4 -6 h-8 z`, fill: INK }));
  return marks;
}

function historyChart(question, history, forecasts, width) {
  const { truth, unit, day } = question;
  const range = valueRange([...history.map(([, value]) => value), ...(truth === null ? [] : [truth])], forecasts);
  const scale = scaleFor(range, question.floor, PLOT_HEIGHT);
  const y = (value) => PLOT_HEIGHT + 4 - scale.x(Math.min(Math.max(value, range[0]), range[1]));
  const ticks = [];
  for (const tick of scale.ticks) if (!ticks.length || y(ticks.at(-1)) - y(tick) > 28) ticks.push(tick);
  const left = 10 + CHARACTER_WIDTH * Math.max(1, ...ticks.map((tick) => numberText(tick, 8).length));
  const room = Math.min(26, ((width - left) * 0.5) / (forecasts.length || 1));
  const right = width - MARGIN - room * forecasts.length - 8;
  const [first, last] = [history[0]?.[0] ?? day, day].map(Date.parse);
  const x = (date) => (last > first ? left + ((right - left) * (Date.parse(date) - first)) / (last - first) : right);
  const bottom = PLOT_HEIGHT + 8;
  const text = (at, words) => svg("text", { fill: FAINT, ...at }, words);

  const labels = ticks.flatMap((tick) => [
    svg("line", { x1: left, x2: width - MARGIN, y1: y(tick), y2: y(tick), stroke: "#e3e7eb" }),
    text({ x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, numberText(tick, 8)),
  ]);
  labels.push(svg("line", { x1: right, x2: right, y1: 4, y2: bottom, stroke: FAINT, "stroke-dasharray": "1 3" }));
  labels.push(text({ x: right, y: bottom + 14, "text-anchor": "end" }, day));
  if (history.length) labels.push(text({ x: Math.min(left, right - 140), y: bottom + 14 }, history[0][0]));
  const points = history.map(([date, value]) => `${x(date)},${y(value)}`).join(" ");
  const marks = [svg("polyline", { points, fill: "none", stroke: INK, "stroke-width": 1.2 })];
  for (const [date, value] of history) {
    marks.push(svg("circle", { cx: x(date), cy: y(value), r: 1.6, fill: INK, "aria-label": `${date}: ${numberText(value)} ${unit}` }));
  }
  let depth = 34;
  forecasts.forEach((forecast, place) => {
    const at = right + 8 + room * (place + 0.5);
    const isPicked = picker.value === forecast.key;
    const own = forecastMarks(forecast, question, at, room, y, range);
    if (room >= 12 || isPicked) {
      const letters = [...forecast.name];
      const name = letters.length > LABEL_CHARACTERS ? `…${letters.slice(1 - LABEL_CHARACTERS).join("")}` : forecast.name;
      depth = Math.max(depth, 8 + name.length * 6.6);
      const turned = `translate(${at + 4} ${bottom + 6}) rotate(-90)`;
      own.push(text({ transform: turned, "text-anchor": "end", fill: INK, "font-size": 11 }, name));
    }
    marks.push(svg("g", { opacity: picker.value && !isPicked ? 0.3 : 1 }, ...own));
  });
  if (truth !== null) {
    marks.push(svg("line", { x1: right, x2: width - MARGIN, y1: y(truth), y2: y(truth), stroke: INK, "stroke-dasharray": "4 3" }));
    marks.push(svg("circle", { cx: right, cy: y(truth), r: 4.5, fill: INK, "aria-label": `Outcome: ${numberText(truth)} ${unit}` }));
  }
  if (scale.isLog) labels.push(text({ x: left, y: bottom + 28 }, "Log scale"));
  const size = { width, height: bottom + depth, viewBox: `0 0 ${width} ${bottom + depth}` };
  const about = { role: "img", "aria-label": "The history, the forecasts and the outcome", "font-size": 12 };
  return svg("svg", { ...size, ...about }, ...labels, svg("g", { class: "role-mark" }, ...marks));
}

function forecastTable(forecasts) {
  const row = (tag, [name, ...cells]) => html("tr", {}, html(tag, { class: "name text" }, name), ...cells.map((cell) => html(tag, {}, cell)));
  const rows = forecasts.map((one) => {
    const link = html("a", { href: `../entrants/${one.key}.html` }, one.name);
    const figures = one.lower === null ? ["–", one.skipped ? "skipped" : "withheld"] : [numberText(one.quantiles[4]), intervalText(one)];
    return row("td", [link, ...figures, one.score === null ? "–" : one.held ? "yes" : "no", one.score ?? "–"]);
  });
  const table = html("table", {}, row("th", ["Entrant", "Median", "90% interval", "Held", "Score"]), ...rows);
  return html("details", { class: "folded" }, html("summary", {}, "Each forecast and its score"), html("div", { class: "scroll" }, table));
}

function drawAll() {
  const figures = document.querySelectorAll(".asked figure");
  const width = Math.min(figures[0].clientWidth, 820);
  ROUND.questions.forEach((question, place) => {
    const [history, forecasts] = [ROUND.history[question.series] ?? [], forecastsOf(question)];
    const hasFigures = history.length || forecasts.some(({ lower }) => lower !== null);
    figures[place].replaceChildren(hasFigures ? historyChart(question, history, forecasts, width) : "");
  });
}

ROUND.questions.forEach((question, place) => {
  if (question.forecasts.length) document.getElementById(`q${place + 1}`).append(forecastTable(forecastsOf(question)));
});
if (ROUND.entrants.some(([, key]) => location.hash === `#${key}`) && picker) picker.value = location.hash.slice(1);
drawAll();
picker?.addEventListener("input", drawAll);
let drawnAt = innerWidth;
window.addEventListener("resize", () => drawnAt !== (drawnAt = innerWidth) && drawAll());

"use strict";

const PAGE_SIZE = 20;
const { metrics, lowerIsBetter, chats } = JSON.parse(document.getElementById("data").textContent);
const control = Object.fromEntries(
  ["search", "system", "metric", "order", "contradictions", "count", "chats", "more"].map((id) => [
    id,
    document.getElementById(id),
  ]),
);
const systems = [...new Set(chats.map((chat) => chat.system))].filter((system) => system !== null);
let matching = [];

// Strings are appended as text nodes, so nothing that a user wrote is ever parsed as HTML.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const formatScore = (score) => (Math.abs(score) > 1 && Number.isInteger(score) ? String(score) : score.toFixed(2));
const goodness = (turn, metric) => (lowerIsBetter.includes(metric) ? -1 : 1) * turn.scores[metric];

function worstTurn(chat, metric) {
  const scored = chat.turns.filter((turn) => turn.scores?.[metric] != null);
  return scored.reduce((worst, turn) => (goodness(turn, metric) < goodness(worst, metric) ? turn : worst), scored[0]);
}

function scoreChip(name, score) {
  const value = element("b", "", score === null ? "not scored" : formatScore(score));
  return element("span", name === control.metric.value ? "chip chosen" : "chip", `${name} `, value);
}

function turnView(turn, { contradicted, worst }) {
  const notes = [];
  if (contradicted) notes.push(element("span", "chip alarm", "contradicted later"));
  if (turn.contradicts) {
    const { index } = turn.contradicts;
    notes.push(element("span", "chip alarm", index === null ? "contradicts the persona" : `contradicts turn ${index}`));
  }
  if (worst) notes.push(element("span", "chip warning", "worst turn"));
  if (turn.scores) notes.push(...metrics.map((metric) => scoreChip(metric, turn.scores[metric])));
  if (turn.rating !== undefined && !metrics.includes("rating")) notes.push(scoreChip("rating", turn.rating));

  const bubble = element("p", "bubble", turn.text.trim() ? turn.text : element("i", "", "(empty)"));
  bubble.dir = "auto";
  const view = element("li", "turn", bubble, notes.length && element("div", "chips", ...notes));
  view.dataset.index = turn.index;
  view.classList.toggle("own", turn.own);
  view.classList.toggle("scored", Boolean(turn.scores));
  view.classList.toggle("contradicted", contradicted);
  view.classList.toggle("contradicts", Boolean(turn.contradicts));
  return view;
}

function personaView(chat, contradictions) {
  const denied = contradictions.filter(({ index }) => index === null).map(({ text }) => text);
  const lines = chat.persona.map((line) => element("span", denied.includes(line) ? "contradicted" : "", line));
  return lines.length && element("p", "persona", element("b", "", "Persona"), ...lines);
}

function chatView({ chat, worst }) {
  const metric = control.metric.value;
  const contradictions = chat.turns.map((turn) => turn.contradicts).filter(Boolean);
  const several = chat.turns.filter((turn) => turn.scores).length > 1;
  const list = element("ol", "turns");
  let next = 0;
  const skipTo = (index) => index > next && list.append(element("li", "gap", `${plural(index - next, "turn")} left out`));
  for (const turn of chat.turns) {
    skipTo(turn.index);
    const contradicted = contradictions.some(({ index }) => index === turn.index);
    list.append(turnView(turn, { contradicted, worst: several && turn === worst }));
    next = turn.index + 1;
  }
  skipTo(chat.length);

  const heading = element(
    "h3",
    "",
    chat.system !== null && element("span", "system", chat.system),
    element("span", "name", chat.name),
    worst && element("span", "headline", `${several ? "worst " : ""}${metric}`, element("b", "", formatScore(worst.scores[metric]))),
  );
  return element("article", "card chat", heading, personaView(chat, contradictions), list);
}

function isWanted(chat, words) {
  return (
    (control.system.selectedIndex === 0 || chat.system === systems[control.system.selectedIndex - 1]) &&
    (!control.contradictions.checked || chat.turns.some((turn) => turn.contradicts)) &&
    words.every((word) => chat.searchText.includes(word))
  );
}

function showMore() {
  const shown = control.chats.childElementCount;
  control.chats.append(...matching.slice(shown, shown + PAGE_SIZE).map(chatView));
  control.more.hidden = control.chats.childElementCount === matching.length;
}

function update() {
  const metric = control.metric.value;
  const words = control.search.value.toLowerCase().split(/\s+/);
  const direction = { worst: 1, best: -1, file: 0 }[control.order.value];
  matching = chats.filter((chat) => isWanted(chat, words)).map((chat) => ({ chat, worst: worstTurn(chat, metric) }));
  if (direction) {
    const rank = ({ worst }) => (worst ? direction * goodness(worst, metric) : Number.MAX_VALUE);
    matching.sort((a, b) => rank(a) - rank(b));
  }
  control.count.value = plural(matching.length, "conversation");
  control.chats.replaceChildren();
  showMore();
}

for (const chat of chats) {
  const texts = [chat.name, chat.system ?? "", ...chat.persona, ...chat.turns.map((turn) => turn.text)];
  chat.searchText = texts.join("\n").toLowerCase();
}
control.system.append(...systems.map((system) => new Option(system)));
control.system.hidden = systems.length < 2;
control.metric.hidden = metrics.length < 2;
control.contradictions.parentElement.hidden = !chats.some((chat) => chat.turns.some((turn) => turn.contradicts));
document.getElementById("controls").addEventListener("input", update);
control.more.addEventListener("click", showMore);
update();

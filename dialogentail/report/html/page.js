"use strict";

const PAGE_SIZE = 20;
const INLINE = new Set(["mark", "em", "strong", "s", "code"]);
const { metrics, lowerIsBetter, chats } = JSON.parse(document.getElementById("data").textContent);
const control = Object.fromEntries(
  ["search", "system", "reason", "metric", "order", "count", "chats", "more"].map((id) => [
    id,
    document.getElementById(id),
  ]),
);
const systems = [...new Set(chats.map((chat) => chat.system))].filter((system) => system !== null);
let matching = [];

// A control character would be drawn as a box, or turn the text around.
function legible(text) {
  return text.replace(/[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

// Strings are appended as text nodes, so nothing that a user wrote is ever parsed as HTML.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean).map((child) => (typeof child === "string" ? legible(child) : child)));
  return node;
}

// A turn's body is text, or [tag, ...children]. The tags are the Markdown parser's own.
const build = (node) => (typeof node === "string" ? node : element(node[0], "", ...node.slice(1).map(build)));
const textOf = (node) => (typeof node === "string" ? node : node.slice(1).map(textOf).join("") + (INLINE.has(node[0]) ? "" : "\n"));
const findingsOf = (chat) => chat.turns.flatMap((turn) => turn.findings ?? []);
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
function formatScore(score) {
  if (Math.abs(score) > 1 && Number.isInteger(score)) return String(score);
  return score !== 0 && Math.abs(score) < 0.001 ? score.toExponential(1) : score.toFixed(2);
}

const goodness = (turn, metric) => (lowerIsBetter.includes(metric) ? -1 : 1) * turn.scores[metric];

function worstTurn(chat, metric) {
  const scored = chat.turns.filter((turn) => turn.scores?.[metric] != null);
  return scored.reduce((worst, turn) => (goodness(turn, metric) < goodness(worst, metric) ? turn : worst), scored[0]);
}

function scoreChip(name, score) {
  const value = element("b", "", score === null ? "not scored" : formatScore(score));
  return element("span", name === control.metric.value ? "chip chosen" : "chip", `${name} `, value);
}

function sourceOf({ source, index }) {
  if (source === "system") return "The system prompt";
  if (source !== "history") return `The ${source ?? "persona"}`;
  return index === null ? "An earlier turn" : `Turn ${index}`;
}

function passage(label, text) {
  const quoted = element("blockquote", "", text);
  quoted.dir = "auto";
  return element("div", "", element("b", "", label), quoted);
}

// What the reason's chip and the mark in the reply leave unsaid.
function findingView(finding, turn) {
  const sides = [];
  if (finding.contradicted) {
    const said = finding.quote ?? turn.body.map(textOf).join("").trim();
    sides.push(passage(sourceOf(finding), finding.contradicted), passage("This reply", said));
  } else if (finding.quote && !finding.isMarked) {
    sides.push(passage("Quoted", finding.quote));
  }
  if (finding.explanation) sides.push(passage(`Why, by ${finding.judge}`, finding.explanation));
  return sides.length && element("div", "finding", ...sides);
}

function turnView(turn, { contradicted, worst }) {
  const findings = turn.findings ?? [];
  const reasons = new Set(findings.map(({ reason }) => reason));
  const notes = [...reasons].map((reason) => element("span", "chip alarm reason", reason));
  if (contradicted) notes.push(element("span", "chip alarm", "contradicted later"));
  if (worst) notes.push(element("span", "chip warning", "worst turn"));
  if (turn.scores) notes.push(...metrics.map((metric) => scoreChip(metric, turn.scores[metric])));
  if (turn.rating !== undefined && !metrics.includes("rating")) notes.push(scoreChip("rating", turn.rating));

  const isBlank = !turn.body.map(textOf).join("").trim();
  const bubble = element("div", "bubble", ...(isBlank ? [element("i", "", "(empty)")] : turn.body.map(build)));
  bubble.dir = "auto";
  const details = findings.map((finding) => findingView(finding, turn));
  const view = element("li", "turn", bubble, notes.length && element("div", "chips", ...notes), ...details);
  view.dataset.index = turn.index;
  view.classList.toggle("own", turn.own);
  view.classList.toggle("scored", Boolean(turn.scores));
  view.classList.toggle("contradicted", contradicted);
  view.classList.toggle("broken", findings.length > 0);
  return view;
}

function personaView(chat, contradictions) {
  const isDenied = (line) => contradictions.some(({ source, contradicted }) => source !== "history" && line.includes(contradicted));
  const lines = chat.persona.map((line) => element("span", isDenied(line) ? "contradicted" : "", line));
  return lines.length && element("p", "persona", element("b", "", "Persona"), ...lines);
}

function chatView({ chat, worst }) {
  const metric = control.metric.value;
  const contradictions = findingsOf(chat).filter((finding) => finding.contradicted);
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
  const prompt = chat.systemPrompt && element("details", "prompt", element("summary", "", "System prompt"), chat.systemPrompt);
  return element("article", "card chat", heading, prompt, personaView(chat, contradictions), list);
}

function isWanted(chat, words) {
  return (
    (control.system.selectedIndex === 0 || chat.system === systems[control.system.selectedIndex - 1]) &&
    (!control.reason.value || findingsOf(chat).some(({ reason }) => [reason, "*"].includes(control.reason.value))) &&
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
  const texts = [chat.name, chat.system ?? "", ...chat.persona, ...chat.turns.map((turn) => turn.body.map(textOf).join(""))];
  chat.searchText = texts.join("\n").toLowerCase();
}
control.system.append(...systems.map((system) => new Option(legible(system))));
control.system.hidden = systems.length < 2;
control.metric.hidden = metrics.length < 2;
const reasons = [...new Set(chats.flatMap(findingsOf).map(({ reason }) => reason))].sort();
control.reason.append(...reasons.map((reason) => new Option(reason)));
control.reason.hidden = reasons.length === 0;
document.getElementById("controls").addEventListener("input", update);
control.more.addEventListener("click", showMore);
update();

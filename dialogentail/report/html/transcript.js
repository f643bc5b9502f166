// A reply in its conversation: the turn before it, what the judges found, and the rest folded.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const meanings = new Map(data.reasons);
const byId = (id) => document.getElementById(id);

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
  if (className) node.className = className;
  for (const child of children.flat()) if (child) node.append(typeof child === "string" ? legible(child) : child);
  return node;
}

const withProperties = Object.assign;
const button = (className, onclick, ...children) =>
  withProperties(element("button", className, ...children), { type: "button", onclick });
const number = (count) => count.toLocaleString("en");
const plural = (count, noun, nouns = `${noun}s`) => `${number(count)} ${count === 1 ? noun : nouns}`;
const percent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${Number((100 * share).toFixed(1))}%`);

function formatScore(score) {
  if (score === null) return "–";
  if (Math.abs(score) > 1 && Number.isInteger(score)) return String(score);
  return score !== 0 && Math.abs(score) < 0.001 ? score.toExponential(1) : score.toFixed(2);
}

// What is inside is built when it is first opened, since a page holds thousands of turns.
function fold(className, summary, content) {
  const details = element("details", className, element("summary", "", summary));
  details.fill = () => details.childElementCount === 1 && details.append(element("div", "", content()));
  details.onclick = details.ontoggle = details.fill;
  return details;
}

// A body is text, or [tag, ...children]. The tags are the Markdown parser's own.
const build = (node) => (typeof node === "string" ? node : element(node[0], "", node.slice(1).map(build)));
const bodyOf = (text) => data.bodies[text] ?? [["p", data.texts[text]]];

function withMark(text, quotes) {
  const quote = quotes.find((each) => text.includes(each));
  if (!quote) return [text];
  const start = text.indexOf(quote);
  return [text.slice(0, start), element("mark", "", quote), text.slice(start + quote.length)];
}

const reasonsOf = (reply) => [...new Set(reply.findings.map(({ reason }) => reason))];
const reasonChip = (reason) =>
  withProperties(element("span", "chip alarm reason", reason), { title: meanings.get(reason) ?? "" });

function scoreChips(reply) {
  const scores = Object.entries({ rating: reply.rating, ...reply.scores });
  const shown = scores.filter(([name, score]) => score !== null || name === data.metrics[0]);
  return shown.map(([name, score]) => element("span", "chip score", `${name} `, element("b", "", formatScore(score))));
}

function turnView(className, speaker, text, body, ...notes) {
  const content = data.texts[text].trim() ? body.map(build) : element("i", "", "(empty)");
  const bubble = withProperties(element("div", "bubble", content), { dir: "auto" });
  return element(
    "div",
    `turn ${className}`,
    element("span", "speaker", speaker),
    element("div", "said", bubble, ...notes),
  );
}

function replyView(reply, className, ...notes) {
  const kind = `own scored ${className} ${reply.findings.length ? "flagged" : ""}`;
  return turnView(kind, "bot", reply.text, reply.body ?? bodyOf(reply.text), ...notes);
}

function sourceView(source, quotes) {
  const text = data.texts[source.text];
  const kind = element("span", source.failed ? "kind failed" : "kind", source.failed ? "failed" : source.kind);
  const preview = element("span", "preview", text.slice(0, 160));
  return fold("source", [kind, source.name && element("b", "", source.name), preview], () =>
    element("pre", "", withMark(text, quotes)),
  );
}

const quotedSources = (reply) => reply.findings.map(({ contradicted }) => contradicted).filter(Boolean);

// An empty reply may be missing from the history, so that the user's next turn stands in its place.
const isItsTurn = (reply, role, text) => role === "assistant" || text === reply.text;

// The turns from `start` up to `end`, each after the sources that came before it, as seen from the reply `focus`.
function stretch(focus, start, end) {
  const { chat } = focus;
  const views = [];
  let next = start;
  const skipTo = (index) => index > next && views.push(element("p", "gap", `${plural(index - next, "turn")} left out`));
  for (const [index, role, text] of chat.turns.filter(([index]) => index >= start && index < end)) {
    skipTo(index);
    next = index + 1;
    const reply = chat.repliesAt.get(index);
    const isReply = reply && isItsTurn(reply, role, text);
    if (isReply && reply === focus) continue;
    if (index !== focus.at) views.push(...sourcesBefore(focus, index));
    if (reply && reply !== focus) views.push(otherReplyView(reply, focus));
    if (isReply) continue;
    // Without roles, speakers can only be told apart by counting back from the reply.
    const own = role ? role === "assistant" : (focus.at - index) % 2 === 0;
    const speaker = own ? "bot" : (role ?? "user");
    views.push(turnView(`${own ? "own" : ""} ${contradictedClass(focus, index)}`, speaker, text, bodyOf(text)));
  }
  skipTo(end);
  return views;
}

const contradictedClass = (focus, index) => (focus.findings.some(({ turn }) => turn === index) ? "contradicted" : "");

function otherReplyView(reply, focus) {
  const chips = element("div", "chips", reasonsOf(reply).map(reasonChip), scoreChips(reply));
  return replyView(reply, contradictedClass(focus, reply.at), chips);
}

function sourcesBefore(focus, index) {
  const sources = focus.chat.sources.filter(({ after }) => after === index);
  const views = () => sources.map((source) => sourceView(source, quotedSources(focus)));
  if (sources.length <= 4) return views();
  const calls = sources.filter(({ kind }) => kind === "call").length;
  const failures = sources.filter(({ failed }) => failed).length;
  const summary = calls ? plural(calls, "tool call") : plural(sources.length, "source");
  return [fold("sources", summary + (failures ? `, ${failures} failed` : ""), views)];
}

function nameOfSource({ contradicted, source, turn }, chat) {
  if (turn !== null || source === "history") return "An earlier turn";
  const found = chat.sources.findLast(({ text }) => data.texts[text].includes(contradicted));
  if (found && source !== "system")
    return `The ${found.kind}${found.name ? ` ${found.kind === "document" ? "" : "of "}${found.name}` : ""}`;
  if (source === "system" || data.texts[chat.prompt]?.includes(contradicted)) return "The system prompt";
  return chat.persona.some((line) => line.includes(contradicted)) ? "The persona" : "The source";
}

function passage(label, text) {
  return element("div", "", element("b", "", label), withProperties(element("blockquote", "", text), { dir: "auto" }));
}

// What the reason's chip and the mark in the reply leave unsaid.
function findingView(finding, reply) {
  const sides = [];
  if (finding.contradicted) {
    sides.push(
      passage(nameOfSource(finding, reply.chat), finding.contradicted),
      passage("This reply", finding.quote ?? data.texts[reply.text]),
    );
  } else if (finding.quote && !finding.isMarked) {
    sides.push(passage("Quoted", finding.quote));
  }
  if (finding.explanation) sides.push(passage(`Why, by ${finding.judge}`, finding.explanation));
  return sides.length && element("div", "finding", sides);
}

function earlierView(reply) {
  const { chat } = reply;
  const count = Math.max(reply.at - 1, 0);
  const parts = [
    chat.prompt !== null && "system prompt",
    chat.persona.length && "persona",
    count && plural(count, "earlier turn"),
  ];
  const quotes = quotedSources(reply);
  const told = (name, text) =>
    fold("source", element("span", "kind", name), () => element("pre", "", withMark(text, quotes)));
  const content = () => [
    chat.prompt !== null && told("system prompt", data.texts[chat.prompt]),
    chat.persona.length && told("persona", chat.persona.join("\n")),
    ...stretch(reply, 0, count),
  ];
  return parts.some(Boolean) && fold("rest", parts.filter(Boolean).join(" · "), content);
}

function transcriptView(reply) {
  const { chat } = reply;
  const isInTurns = chat.turns.some(([index, role, text]) => index === reply.at && isItsTurn(reply, role, text));
  const later = chat.length - reply.at - (isInTurns ? 1 : 0);
  return element(
    "div",
    "transcript",
    earlierView(reply),
    stretch(reply, Math.max(reply.at - 1, 0), reply.at),
    sourcesBefore(reply, reply.at),
    replyView(
      reply,
      "focus",
      reply.findings.map((finding) => findingView(finding, reply)),
    ),
    later > 0 && fold("rest", plural(later, "later turn"), () => stretch(reply, reply.at, chat.length)),
  );
}

for (const chat of data.chats) {
  chat.repliesAt = new Map(chat.replies.map((reply) => [reply.at, reply]));
  for (const reply of chat.replies) reply.chat = chat;
}
const replies = data.chats.flatMap((chat) => chat.replies);

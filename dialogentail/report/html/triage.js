// The list of replies: its three views, its filters, and the keys that move through it and label it.

const PAGE_SIZE = 12;
const MOST_CHOICES = 50;
const FIELDS_WIDTH = 115; // characters

const filters = new Map(); // from a field to its value
let view, entries, current;

function goodness(reply, metric) {
  const score = reply.scores[metric] ?? null;
  return score === null ? null : (data.lowerIsBetter.includes(metric) ? -1 : 1) * score;
}

function byScore(direction, metricOf = () => byId("metric").value) {
  const rank = (reply) => direction * (goodness(reply, metricOf(reply)) ?? direction * Number.MAX_VALUE);
  return (a, b) => rank(a) - rank(b);
}

function searchText(chat) {
  const texts = [...chat.turns.map(([, , text]) => text), ...chat.replies.map(({ text }) => text)].map(
    (text) => data.texts[text],
  );
  const names = chat.replies.flatMap((reply) => [reply.id, ...reply.fields.values()]);
  return [chat.id, ...new Set(names), ...chat.persona, ...new Set(texts)].join("\n").toLowerCase();
}

function wantedReplies() {
  const reason = byId("reason").value;
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const chats = data.chats.filter((chat) =>
    words.every((word) => (chat.searchText ??= searchText(chat)).includes(word)),
  );
  const isWanted = (reply) =>
    [...filters].every(([field, value]) => reply.fields.get(field) === value) &&
    (!reason || reasonsOf(reply).includes(reason));
  return chats.flatMap((chat) => chat.replies).filter(isWanted);
}

const isFiltered = () => Boolean(filters.size || byId("reason").value || byId("search").value.trim());
const isOfBaseline = (reply) => data.baselines.includes(reply.chat.system);

// Each view gives its entries, {reply, alike, count}, and says what they are.
const VIEWS = {
  flagged() {
    const flagged = wantedReplies().filter((reply) => reply.findings.length);
    const worstFirst = byScore(1, (reply) => reply.findings[0].judge);
    flagged.sort((a, b) => isOfBaseline(a) - isOfBaseline(b) || worstFirst(a, b));
    const found = [...Map.groupBy(flagged, (reply) => reply.group)].map(([group, [reply, ...alike]]) => {
      return { reply, alike, count: isFiltered() ? alike.length + 1 : data.groups[group] };
    });
    found.sort((a, b) => isOfBaseline(a.reply) - isOfBaseline(b.reply) || b.count - a.count);
    const grouped = found.length < flagged.length ? ` in ${plural(found.length, "group")}` : "";
    return [found, plural(flagged.length, "flagged reply", "flagged replies") + grouped];
  },
  // No filter applies, or the labels would not stand for all unflagged replies. A key is a hash, and so a shuffle.
  random() {
    const drawn = replies.filter((reply) => reply.chat.isDrawn && reply.chat.isWhole && reply.isPassed);
    drawn.sort((a, b) => (a.key < b.key ? -1 : 1));
    return [drawn.map((reply) => ({ reply })), plural(drawn.length, "unflagged reply", "unflagged replies")];
  },
  all() {
    const worst = [...Map.groupBy(wantedReplies(), (reply) => reply.chat).values()].map(
      (each) => each.sort(byScore(1))[0],
    );
    const direction = { worst: 1, best: -1 }[byId("order").value];
    if (direction) worst.sort(byScore(direction));
    return [worst.map((reply) => ({ reply })), plural(worst.length, "conversation")];
  },
};

const fieldChip = (field, value, onclick) => button("chip field", onclick, `${field} `, element("b", "", value));

// One line, on which the fields that tell replies apart come first.
function fieldsView(reply) {
  const fields = [...reply.fields].sort(([a], [b]) => choices.has(b) - choices.has(a));
  const chips = fields.map(([field, value]) => fieldChip(field, value, () => addFilter(field, value)));
  let room = FIELDS_WIDTH;
  const shown = chips.filter((chip) => (room -= chip.textContent.length + 3) > 0);
  const line = element("div", "chips fields", shown);
  if (shown.length < chips.length)
    line.append(button("chip field", () => line.replaceChildren(...chips), `+${chips.length - shown.length}`));
  return chips.length && line;
}

function alikeView({ reply, alike, count }) {
  const shared = [...reply.fields].filter(
    ([field, value]) => choices.has(field) && alike.every((other) => other.fields.get(field) === value),
  );
  const where = shared
    .slice(0, 3)
    .map(([field, value]) => `${field} ${value}`)
    .join(", ");
  const held = count - 1 > alike.length ? ` (${number(alike.length)} on this page)` : "";
  return fold(
    "alike",
    `${number(count - 1)} more like it${held}${where && alike.length > 1 ? `, all with ${where}` : ""}`,
    () => {
      const list = element("div", "members");
      const markAll = (rating) => () => mark([reply, ...alike], rating);
      const showNext = () => {
        list.append(
          ...alike
            .slice(list.childElementCount, list.childElementCount + PAGE_SIZE)
            .map((other) => cardView({ reply: other })),
        );
        more.hidden = list.childElementCount === alike.length;
      };
      const more = button("more", showNext, "Show more");
      showNext();
      const all = element(
        "p",
        "all",
        `Mark all ${number(alike.length + 1)} as`,
        button("sound", markAll(1), "Sound"),
        button("broken", markAll(0), "Broken"),
      );
      return [all, list, more];
    },
  );
}

function cardView(entry) {
  const { reply, alike, count } = entry;
  const heading = element(
    "div",
    "heading",
    count > 1 && element("b", "times", `${number(count)}×`),
    reasonsOf(reply).map(reasonChip),
    element("span", "id", String(reply.id ?? reply.chat.id)),
    scoreChips(reply),
    labelControls(reply, (rating, reason) => mark([reply], rating, reason)),
  );
  const card = element(
    "article",
    "card chat",
    heading,
    transcriptView(reply),
    fieldsView(reply),
    alike?.length && alikeView(entry),
  );
  card.addEventListener("click", () => select(card), { capture: true }); // a card within a card comes last, and wins
  requestAnimationFrame(() => scrollToMark(card));
  return withProperties(card, { reply });
}

function scrollToMark(card) {
  const marked = card.querySelector(".focus mark");
  const bubble = marked?.closest(".bubble");
  if (marked) bubble.scrollTop = marked.offsetTop - bubble.clientHeight / 2;
}

// `rating` is 1 for sound, 0 for broken, and null for no label.
function mark(marked, rating, reason) {
  for (const reply of marked) {
    const why = rating ? null : (reason ?? likelyReason(reply));
    setLabel(reply, rating === null ? null : { rating, reason: why, random: view === "random" });
  }
  showLabels();
}

function select(card) {
  current?.classList.remove("current");
  current = card;
  current?.classList.add("current");
}

function move(step) {
  const visible = () => [...document.querySelectorAll(".chat")].filter((card) => !card.closest("details:not([open])"));
  if (step > 0 && current === visible().at(-1)) showMore();
  const cards = visible();
  select(cards[cards.indexOf(current) + step] ?? current);
  current.scrollIntoView({ block: "start" });
}

function showMore() {
  const list = byId("cards");
  list.append(...entries.slice(list.childElementCount, list.childElementCount + PAGE_SIZE).map(cardView));
  byId("more").hidden = list.childElementCount === entries.length;
}

function update(newView = view) {
  view = newView;
  [entries, byId("count").value] = VIEWS[view]();
  for (const tab of byId("views").querySelectorAll("button")) tab.ariaPressed = tab.value === view;
  byId("replies").dataset.view = view;
  const remove = (field) => () => filters.delete(field) && update();
  byId("filters").replaceChildren(...[...filters].map(([field, value]) => fieldChip(field, value, remove(field))));
  byId("cards").replaceChildren();
  showMore();
  select(byId("cards").firstElementChild);
}

function addFilter(field, value) {
  filters.set(field, value);
  update(view === "random" ? "all" : view);
}

function showOnly(fields, reason = "") {
  filters.clear();
  for (const [field, value] of fields) filters.set(field, value);
  byId("search").value = "";
  byId("reason").value = reason;
  update(wantedReplies().some((reply) => reply.findings.length) ? "flagged" : "all");
  byId("replies").scrollIntoView();
}

function onKey(event) {
  if (!current || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const markAndGoOn = (rating, reason) => {
    // A key must not label what the reader has scrolled away from.
    const { top, bottom } = current.getBoundingClientRect();
    if (bottom < 0 || top > innerHeight) return move(0);
    mark([current.reply], rating, reason);
    if (rating === 1 || reason || (rating === 0 && current.reply.findings.length)) move(1); // a miss awaits its reason
  };
  const unfold = () => {
    const folds = [...current.querySelectorAll(":scope > .transcript > .rest")];
    const open = !folds.some((each) => each.open);
    for (const each of folds) withProperties(each, { open }).fill();
  };
  const actions = {
    j: () => move(1),
    k: () => move(-1),
    s: () => markAndGoOn(1),
    b: () => markAndGoOn(0),
    u: () => markAndGoOn(null),
    o: unfold,
  };
  labelReasons.slice(0, 9).forEach((reason, place) => (actions[place + 1] = () => markAndGoOn(0, reason)));
  actions[event.key]?.();
}

// The fields worth a menu: those with a few values.
const choices = new Map();
for (const reply of replies) {
  reply.fields = new Map(data.fields[reply.fields]);
  for (const [field, value] of reply.fields) choices.set(field, (choices.get(field) ?? new Set()).add(value));
}
for (const [field, values] of choices) {
  if (values.size < 2 || values.size > MOST_CHOICES) {
    choices.delete(field);
    continue;
  }
  const sorted = [...values].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const options = sorted.map((value) => withProperties(new Option(legible(value)), { filter: [field, value] }));
  byId("field").append(withProperties(element("optgroup", "", options), { label: legible(field) }));
}
byId("field").hidden = !choices.size;
byId("field").onchange = ({ target }) => {
  addFilter(...target.selectedOptions[0].filter);
  target.selectedIndex = 0;
  target.blur();
};

const heldReasons = [...new Set(replies.flatMap(reasonsOf))].sort();
byId("reason").append(...heldReasons.map((reason) => new Option(legible(reason), reason)));
byId("reason").hidden = !heldReasons.length;
byId("metric").hidden = data.metrics.length < 2;
byId("search").oninput = () => update();
for (const id of ["reason", "metric", "order"]) byId(id).onchange = () => update();
for (const tab of byId("views").querySelectorAll("button")) tab.onclick = () => update(tab.value);
byId("more").onclick = showMore;
addEventListener("keydown", onKey);

drawCharts();
loadLabels();
update(heldReasons.length ? "flagged" : "all");

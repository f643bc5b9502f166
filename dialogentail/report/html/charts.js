// The counts, which cover every row: reasons, and each field's groups. A click on any of them filters the replies.

const REASONS_SHOWN = 6;
const GROUPS_SHOWN = 12;

function placed(className, style) {
  const node = element("span", className);
  for (const [side, share] of Object.entries(style)) node.style[side] = `${100 * share}%`;
  return node;
}

function reasonsPanel({ system, title, replies: whole, reasons }, longest) {
  const bar = ([reason, count]) => {
    const name = element("span", "name", element("b", "", reason), element("span", "", meanings.get(reason)));
    const track = element("span", "track", placed("bar", { width: count / whole / longest }));
    const view = button(
      "reason-bar",
      () => showOnly(system === null ? [] : [["system", system]], reason),
      name,
      track,
      element("b", "number", number(count)),
    );
    return withProperties(view, { title: meanings.get(reason) ?? "", disabled: reason === "unanswered" });
  };
  const rare = reasons.length > REASONS_SHOWN + 1 ? reasons.slice(REASONS_SHOWN) : [];
  return element(
    "div",
    "panel",
    element("h2", "", title),
    reasons.length
      ? reasons.slice(0, reasons.length - rare.length).map(bar)
      : element("p", "note", "No reply has a reason."),
    rare.length && fold("", plural(rare.length, "rarer reason"), () => rare.map(bar)),
  );
}

const intervalText = ({ interval }) => (interval ? `${percent(interval.low)} to ${percent(interval.high)}` : "");
const showGroup = (slices, group) => () => showOnly([[slices.field, group.value]]);

// A round top for an axis of shares. The wide interval of a tiny group may run past it.
function topOfAxis(groups) {
  const reach = ({ broken_share: share, interval }) => Math.min(interval?.high ?? share, 1.5 * share + 0.02);
  const tested = groups.filter(({ p }) => p !== null);
  const highest = Math.max(0, ...(tested.length ? tested : groups).map(reach));
  return [0.02, 0.04, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8].find((top) => top >= highest) ?? 1;
}

function trendPanel(slices) {
  const periods = slices.groups.filter(({ period, judged }) => period !== null && judged);
  if (periods.length < 2) return null;
  const top = topOfAxis(periods);
  const height = (share) => Math.min(share / top, 1);
  const [first, last] = [periods[0], periods.at(-1)];
  const span = last.period - first.period + 1;
  const columns = periods.map((group) => {
    const { interval } = group;
    const whisker =
      interval &&
      placed("whisker", { bottom: height(interval.low), height: height(interval.high) - height(interval.low) });
    const view = button(
      group.worse ? "period worse" : "period",
      showGroup(slices, group),
      placed("bar", { height: height(group.broken_share) }),
      span <= 100 && whisker,
    );
    withProperties(view.style, { left: `${(100 * (group.period - first.period)) / span}%`, width: `${100 / span}%` });
    view.title = `${group.value}: ${number(group.broken)} of ${number(group.judged)} broke, ${percent(group.broken_share)} ${interval ? `(${intervalText(group)})` : ""}`;
    return view;
  });
  return element(
    "div",
    "panel trend",
    element(
      "h2",
      "",
      `Broken replies by ${slices.field}`,
      periods.some(({ worse }) => worse) && element("span", "legend", "worse than the rest"),
    ),
    element(
      "div",
      "plot",
      element(
        "div",
        "ticks",
        [top, top / 2, 0].map((share) => element("span", "", percent(share))),
      ),
      element("div", "periods", columns),
    ),
    element("div", "dates", element("span", "", first.value), element("span", "", last.value)),
  );
}

function slicesSection(slices) {
  const top = topOfAxis(slices.groups);
  const width = (share) => Math.min(share / top, 1);
  const row = (group) => {
    const { interval } = group;
    const range =
      interval && placed("range", { left: width(interval.low), width: width(interval.high) - width(interval.low) });
    const reasons = Object.entries(group.reasons)
      .slice(0, 3)
      .map(([reason, count]) => `${reason}\u00a0${number(count)}`);
    return element(
      "tr",
      group.worse ? "worse" : "",
      element(
        "td",
        "",
        button("link", showGroup(slices, group), group.value),
        group.worse && element("span", "chip alarm", "worse"),
      ),
      [number(group.replies), number(group.broken), group.judged ? percent(group.broken_share) : "–"].map((text) =>
        element("td", "number", text),
      ),
      element(
        "td",
        "estimate",
        group.judged && element("span", "scale", range, placed("dot", { left: width(group.broken_share) })),
        element("small", "", intervalText(group)),
      ),
      element("td", "reasons", reasons.join(", ")),
      data.metrics.map((metric) => element("td", "number", formatScore(group.means[metric]))),
    );
  };
  const headers = [
    [slices.field],
    ["replies", "number"],
    ["broken", "number"],
    ["share", "number"],
    ["95% interval"],
    ["commonest reasons"],
  ];
  const head = [...headers, ...data.metrics.map((metric) => [metric, "number"])].map(([text, className]) =>
    element("th", className, text),
  );
  const groups = slices.isTime ? slices.groups.toReversed() : slices.groups;
  const isShown = (group, place) => place < GROUPS_SHOWN || (slices.isTime && group.worse);
  const body = element("tbody", "", groups.filter(isShown).map(row));
  const showAll = () => {
    body.replaceChildren(...groups.map(row));
    more.remove();
  };
  const more = button("more", showAll, `Show all ${number(groups.length)}`);
  const table = element("table", "", element("thead", "", element("tr", "", head)), body);
  const note = element("p", "note", slices.note);
  return element(
    "section",
    "slices",
    element("h2", "", `By ${slices.field}`),
    element("div", "card scrolls", table),
    note,
    !groups.every(isShown) && more,
  );
}

function drawCharts() {
  const longest = Math.max(
    ...data.counts.flatMap(({ replies: whole, reasons }) => reasons.map(([, count]) => count / whole)),
  );
  const panels = [...data.counts.map((counts) => reasonsPanel(counts, longest)), ...data.slices.map(trendPanel)];
  byId("overview").append(...panels.filter(Boolean));
  byId("slices").append(...data.slices.map(slicesSection));
}

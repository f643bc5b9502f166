// The reader's marks. The browser keeps them under a hash of each reply, with no text, until they are downloaded.

const LABEL_FORMAT = 1;
const STORED = "dialogentail-label:";
const labelReasons = [...meanings.keys()].filter((reason) => reason !== "empty");

// A sandboxed page, as some CI servers show an artifact, has no storage.
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    byId("unsaved").hidden = false;
  }
}

function loadLabels() {
  withStorage((storage) => replies.forEach((reply) => (reply.label = JSON.parse(storage.getItem(STORED + reply.key)))));
  showLabels();
}

// `label` is {rating, reason, random}, or null for none.
function setLabel(reply, label) {
  if (!reply.chat.isWhole) return;
  reply.label = label && { ...label, random: label.random || Boolean(reply.label?.random) };
  const key = STORED + reply.key;
  withStorage((storage) => (label ? storage.setItem(key, JSON.stringify(reply.label)) : storage.removeItem(key)));
}

const flaggedReasons = (reply) => reasonsOf({ findings: reply.findings.filter(({ judge }) => judge) });
const likelyReason = (reply) =>
  reply.label?.reason ?? flaggedReasons(reply)[0] ?? (reply.findings.length ? "no_answer" : "other");

function labelControls(reply, mark) {
  if (!reply.chat.isWhole) return element("span", "note", "Too long to hold whole, so it takes no label");
  const toggle = (rating) => () => mark(reply.label?.rating === rating ? null : rating);
  const sound = button("sound", toggle(1), "Sound");
  const broken = button("broken", toggle(0), "Broken");
  const options = labelReasons.map(
    (reason, place) => new Option(legible(place < 9 ? `${place + 1}  ${reason}` : reason), reason),
  );
  const reason = withProperties(element("select", "label-reason", options), { ariaLabel: "Why it is broken" });
  reason.onchange = () => {
    mark(0, reason.value);
    reason.blur(); // or the next key would choose another reason
  };
  const view = element("div", "label", reason, sound, broken);
  view.refresh = () => {
    sound.ariaPressed = reply.label?.rating === 1;
    broken.ariaPressed = reply.label?.rating === 0;
    reason.hidden = reply.label?.rating !== 0;
    reason.value = reply.label?.reason;
  };
  view.refresh();
  return view;
}

function showLabels() {
  document.querySelectorAll(".label").forEach((view) => view.refresh());
  const labelled = replies.filter((reply) => reply.label);
  const wrong = labelled.filter((reply) => reply.label.rating === 1 && flaggedReasons(reply).length).length;
  const missed = labelled.filter((reply) => reply.label.rating === 0 && !reply.findings.length).length;
  const parts = [
    plural(labelled.length, "label"),
    wrong && plural(wrong, "false flag"),
    missed && plural(missed, "miss", "misses"),
  ];
  byId("labelled").value = labelled.length ? parts.filter(Boolean).join(" · ") : "";
  byId("download").disabled = !labelled.length;
}

// An ordinary record, with all that the judges read. JSON leaves out what is undefined.
function labelRecord(reply) {
  const { chat, label } = reply;
  const turns = chat.turns.slice(0, reply.at).map(([, role, text]) => ({ role, content: data.texts[text] }));
  const sources = chat.sources.slice(0, reply.sources).map((source) => ({ ...source, text: data.texts[source.text] }));
  return {
    id: reply.id,
    conversation_id: chat.id,
    system: chat.system,
    history: turns.some(({ role }) => role) ? turns : turns.map(({ content }) => content),
    response: data.texts[reply.text],
    system_prompt: data.texts[chat.prompt],
    persona: chat.persona.length ? chat.persona : undefined,
    sources: sources.length ? sources : undefined,
    generation: reply.generation,
    rating: label.rating,
    label_reason: label.reason,
    flagged_reasons: flaggedReasons(reply),
    drawn_at_random: label.random && reply.isPassed, // the draw may have been from an earlier page
    flagged_share: data.flaggedShare,
    dialogentail_labels: LABEL_FORMAT,
  };
}

function downloadLabels() {
  const lines = replies.filter((reply) => reply.label).map((reply) => `${JSON.stringify(labelRecord(reply))}\n`);
  const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  withProperties(element("a"), { href, download: "labels.jsonl" }).click();
}

byId("download").onclick = downloadLabels;
addEventListener("storage", loadLabels); // another tab has marked a reply

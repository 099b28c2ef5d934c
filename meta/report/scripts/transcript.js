// The dialog that shows the transcript of a trial or an edit.

const SPEAKERS = {
  system: "System prompt",
  user: "To the model",
  assistant: "Model",
  tool: "Result",
  note: "Note",
};
const FOLDED_LINES = 14;
const FOLDED_CHARACTERS = 1200;

const pageRead = new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));

async function unpack(name) {
  await pageRead;
  const bundle = document.querySelector(`[data-transcripts~="${name}"]`);
  if (!bundle) return null;
  const bytes = Uint8Array.from(atob(bundle.textContent), (character) => character.charCodeAt(0));
  const lines = await new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")),
  ).text();
  return JSON.parse(lines.split("\n")[bundle.dataset.transcripts.split(" ").indexOf(name)]);
}

function foldedText(text) {
  const start = text.slice(0, FOLDED_CHARACTERS).split("\n").slice(0, FOLDED_LINES).join("\n");
  if (text.length - start.length < 200) return text.trim() !== "" && html("pre", {}, text.trimEnd());
  const block = html("pre", { tabindex: -1 }, `${start} …\n`);
  block.append(link(`Show all ${count(text.length, "character")}`, () => fill(block, text).focus()));
  return block;
}

function entryView([role, content, calls, replayed]) {
  const callViews = calls.map(([name, values]) =>
    html(
      "div",
      { class: "call" },
      html("b", {}, name),
      facts(values.map(([key, value]) => [key, foldedText(value)])),
    ),
  );
  // An action is a call that the agent read out of a plain reply, together with its result.
  const parts = role === "action" ? [callViews, foldedText(content)] : [foldedText(content), callViews];
  return html(
    "div",
    { class: `entry ${role}` },
    html("h4", {}, replayed ? "Model, replayed" : (SPEAKERS[role] ?? "Action")),
    html("div", {}, parts),
  );
}

// Returns at once, and fills itself in when the transcript has been unpacked.
function transcriptView(kind, id) {
  const view = html("div", { class: "transcript", "aria-busy": "true" }, hint("Unpacking…"));
  const absent = (reason) => [
    hint(`${reason} To read it:`),
    html("pre", { class: "command" }, `cladewright show ${run.handle} --${kind} ${id}`),
  ];
  const present = ({ entries, diff }) => [
    html("h3", {}, "What it changed"),
    diffView(diff),
    html("h3", {}, "Transcript"),
    entries.map(entryView),
  ];
  unpack(`${kind}-${id}`)
    .then((found) =>
      found ? present(found) : absent("This transcript was left out, to keep the report small."),
    )
    .catch(() => absent("This browser could not unpack the transcript."))
    .then((parts) => fill(view, parts).removeAttribute("aria-busy"));
  return view;
}

function usage(work) {
  const cost = work.dollars ? [dollars(work.dollars)] : [];
  return [count(work.tokens, "token"), ...cost, `${Math.round(work.seconds)} s`].join(", ");
}

function read(title, ...parts) {
  fill(byId("reader-title"), title);
  fill(byId("reader-body"), parts);
  byId("reader").showModal();
  byId("reader-body").scrollTop = 0;
}

function readEdit(edit) {
  const outcome = edit.child === null ? `Rejected: ${edit.rejection}` : `It made agent ${edit.child}.`;
  const about = facts([["Outcome", outcome], ...reasoning(edit), ["Used", usage(edit)]]);
  read(`Edit ${edit.id}, of agent ${edit.parent}`, about, transcriptView("edit", edit.id));
}

function readTrials(title, trials) {
  const view = html("div");
  const choose = (trial) => {
    tabs.forEach((tab, at) => tab.setAttribute("aria-pressed", trials[at] === trial));
    const partial = trial.score > 0 && trial.score < 1 ? `, scoring ${percent(trial.score)}` : "";
    const about = facts([
      ["Outcome", trial.outcome + (trial.cause && ` (${trial.cause})`) + partial],
      ["Grader", foldedText(trial.detail)],
      ["Used", `${count(trial.steps, "step")}, ${usage(trial)}`],
    ]);
    fill(view, about, transcriptView("trial", trial.id));
  };
  const tabs = trials.map((trial) =>
    html(
      "button",
      { type: "button", click: () => choose(trial) },
      html("i", { class: trial.outcome }),
      `Trial ${trial.id}`,
    ),
  );
  choose(trials[0]);
  read(title, html("div", { class: "tabs" }, tabs), view);
}

function prepareReader(reader) {
  byId("reader-close").addEventListener("click", () => reader.close());
  reader.addEventListener("mousedown", (event) => event.target === reader && reader.close()); // the backdrop
}

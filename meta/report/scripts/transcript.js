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
    html("h4", {}, replayed ? "Model, replayed at no cost" : (SPEAKERS[role] ?? "Action")),
    html("div", {}, parts),
  );
}

// Returns at once, and fills itself in when the transcript has been unpacked.
function transcriptView(kind, id) {
  const view = html("div", { class: "transcript", "aria-busy": "true" }, hint("Unpacking…"));
  const absent = (reason) => [
    hint(`${reason} To read it:`),
    commandView(`cladewright show ${run.handle} --${kind} ${id}`),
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
  byId("reader").classList.toggle("wide", Boolean(byId("reader").querySelector(".sides")));
  if (!history.state?.reading) history.pushState({ reading: true }, ""); // so that Back closes it
  if (!byId("reader").open) byId("reader").showModal();
  byId("reader-body").scrollTop = 0;
}

function readEdit(edit) {
  const outcome = edit.child === null ? `Rejected: ${edit.rejection}` : `It made agent ${edit.child}.`;
  const about = facts([["Outcome", outcome], ["Method", `An edit ${methodOf(edit)}.`], ...reasoning(edit), ["Used", usage(edit)]]);
  read(`Edit ${edit.id}, of agent ${edit.parent}`, about, transcriptView("edit", edit.id));
}

function trialsView(trials, first = trials[0]) {
  const view = html("div");
  const choose = (trial) => {
    tabs.forEach((tab, at) => tab.setAttribute("aria-pressed", trials[at] === trial));
    const partial = trial.score > 0 && trial.score < 1 ? `, scoring ${percent(trial.score)}` : "";
    const about = facts([
      ["Outcome", trial.outcome + partial + (trial.cause && `: ${explainedCause(trial.cause)}`)],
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
  choose(first);
  return [html("div", { class: "tabs" }, tabs), view];
}

function readTrials(title, trials) {
  const { task } = trials[0];
  const standing = roleOf(run.agents[run.selected]);
  const both = link(`The seed and the ${standing} on this task, side by side`, () => readSideBySide(task));
  read(title, rivalsByTask.has(task) && html("p", { id: "both" }, both), trialsView(trials));
}

const trialLink = (trial) =>
  link(shortNames.get(trial.task), () =>
    readTrials(`Agent ${trial.agent} on ${trial.task} (${trial.split})`, [trial]),
  );

// It opens on the trials that show the difference: the best of the better agent, and the worst of the other.
function readSideBySide(task) {
  const sides = rivalsByTask.get(task);
  const side = (trials, at) => {
    const sign = meanScore(trials) > meanScore(sides[1 - at]) ? -1 : 1;
    const [telling] = [...trials].sort((a, b) => sign * (a.score - b.score));
    const agent = run.agents[trials[0].agent];
    const heading = html("h3", {}, `Agent ${agent.id}, the ${roleOf(agent)}`);
    return html("div", { tabindex: 0 }, heading, trialsView(trials, telling));
  };
  read(task, html("div", { class: "sides" }, sides.map(side)));
}

function prepareReader(reader) {
  byId("reader-close").addEventListener("click", () => reader.close());
  reader.addEventListener("mousedown", (event) => event.target === reader && reader.close()); // the backdrop
  history.replaceState(null, ""); // a reload keeps the state, but not the transcript
  reader.addEventListener("close", () => !reader.open && history.state?.reading && history.back());
  window.addEventListener("popstate", ({ state }) => {
    if (!state?.reading) reader.close();
    else if (!reader.open && byId("reader-body").hasChildNodes()) reader.showModal();
  });
}

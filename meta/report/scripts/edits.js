// What the editors did: the way to the winner, the edits that were rejected, and the files that were put back.

const FINDINGS = { improved: "Helped", worse: "Did harm", "not shown": "No effect shown" };
const OPEN_DIFF_LINES = 30;

const editLink = (edit) => link(`edit ${edit.id}`, () => readEdit(edit));

const reasoning = (edit) => [
  ["Diagnosis", edit.diagnosis],
  ["Change", edit.change],
  ["Expectation", edit.expectation],
  ["Restored", edit.restored.join(", ")],
];

function methodOf({ mode, target }) {
  const methods = {
    agentic: "in which the editor worked freely with tools",
    focused: `which rewrote one part, ${target}`,
    technique: `which applied ${target || "one"}, a technique that Cladewright supplies`,
    graft: `which copied a change from another agent (${target})`,
  };
  return methods[mode] ?? mode;
}

// An agent against its parent. Nothing else in the report credits an edit.
function evidenceView(agent) {
  const effect = run.effects[agent.id - 1];
  const basis = `${count(effect.pairs, "paired trial")} in ${count(effect.families, "family", "families")}`;
  const signed = (points) => `${points < 0 ? "" : "+"}${points.toFixed(1)}`;
  let [finding, detail] = ["Too few trials to tell", `It has ${basis} with its parent.`];
  if (effect.inert) {
    [finding, detail] = ["Inert", `It did just what its parent did, over ${basis}, so it was set aside.`];
  } else if (effect.result in FINDINGS) {
    const interval = `interval ${signed(effect.low)} to ${signed(effect.high)}`;
    finding = FINDINGS[effect.result];
    detail = `${signed(effect.difference)}${run.unit} against its parent (${interval}), over ${basis}.`;
    if (effect.sealed) detail += " These are the verdict's figures, since it measured this edit alone.";
  }
  const tone = effect.result.replace(" ", "-");
  return html("p", { class: `evidence ${tone}` }, html("span", { class: "badge" }, finding), " ", detail);
}

function originView(agent, parent) {
  const edit = birthOf(agent);
  if (!edit) return hint(`A candidate, which entered the run ready-made, from ${agent.candidate}.`);
  return hint("From ", parent, ", by ", editLink(edit), `, ${methodOf(edit)}.`);
}

function changeView(agent) {
  const edit = birthOf(agent);
  const diff = edit?.diff ?? run.from_seed[agent.id] ?? "";
  const lines = diff.split("\n").length;
  const folded = () => html("details", {}, html("summary", {}, `The diff: ${lines} lines`), diffView(diff));
  return [edit && facts(reasoning(edit)), lines > OPEN_DIFF_LINES ? folded() : diffView(diff)];
}

function drawSteps(list) {
  const step = (agent, at) =>
    html(
      "li",
      { class: "card", "data-step": agent.id },
      html("h3", {}, `Step ${at + 1}: agent ${agent.id}`),
      originView(agent, agent.parent ? `agent ${agent.parent}` : "the seed"),
      evidenceView(agent),
      changeView(agent),
      run.lineage[at].result !== "improved" &&
        html(
          "details",
          {},
          html("summary", {}, "To measure this step on its own"),
          commandView(run.measure[at]),
        ),
    );
  fill(list, mainLine.slice(1).map(step));
}

function editList(edits, describe) {
  const item = (edit) => html("li", {}, html("span", {}, editLink(edit)), html("span", {}, describe(edit)));
  return longList(edits, item, 5);
}

function drawRejected(box) {
  const edits = run.edits.filter((edit) => edit.child === null);
  if (!edits.length) return fill(box, hint("None. Every edit made an agent."));
  const lead = hint(`${edits.length} of ${count(run.edits.length, "edit")} made no agent.`);
  return fill(
    box,
    lead,
    editList(edits, (edit) => edit.rejection),
  );
}

function drawRestored(box) {
  const edits = run.edits.filter((edit) => edit.restored.length);
  if (!edits.length) return fill(box, hint("None. No editor touched a protected file."));
  const lead = hint(
    `${count(edits.length, "edit")} touched files other than context.py and tools.py. Those changes were undone.`,
  );
  return fill(
    box,
    lead,
    editList(edits, (edit) => html("code", {}, edit.restored.join(", "))),
  );
}

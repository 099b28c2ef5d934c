// What the editors did: the way to the winner, the edits that were rejected, and the files that were put back.

const SHOWN_AT_FIRST = 5;

const editLink = (edit) => link(`edit ${edit.id}`, () => readEdit(edit));

const reasoning = (edit) => [
  ["Diagnosis", edit.diagnosis],
  ["Change", edit.change],
  ["Expectation", edit.expectation],
  ["Restored", edit.restored.join(", ")],
];

function drawSteps(list) {
  const change = (agent) => birthOf(agent)?.change ?? `A candidate, from ${agent.candidate}`;
  fill(
    list,
    mainLine
      .slice(1)
      .map((agent) => html("li", {}, html("span", {}, agentLink(agent.id)), html("span", {}, change(agent)))),
  );
}

function editList(edits, describe) {
  const item = (edit) => html("li", {}, html("span", {}, editLink(edit)), html("span", {}, describe(edit)));
  const shown = edits.length > 2 * SHOWN_AT_FIRST ? SHOWN_AT_FIRST : edits.length;
  const rest = edits.slice(shown);
  return [
    html("ul", {}, edits.slice(0, shown).map(item)),
    rest.length > 0 &&
      html("details", {}, html("summary", {}, `${rest.length} more`), html("ul", {}, rest.map(item))),
  ];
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

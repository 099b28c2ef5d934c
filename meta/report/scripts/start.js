// The page has a place only for the views that this run has data for.

const VIEWS = {
  reader: prepareReader,
  next: (box) => box.querySelectorAll("pre").forEach((pre) => pre.replaceWith(commandView(pre.textContent))),
  tree: drawTree,
  progress: (box) => followWidth(box, drawProgress),
  filter: prepareFilter,
  shifts: drawShifts,
  steps: drawSteps,
  change: (box) => fill(box, diffView(run.from_seed[run.selected])),
  rejected: drawRejected,
  restored: drawRestored,
};

for (const [id, draw] of Object.entries(VIEWS)) {
  if (byId(id)) draw(byId(id));
}

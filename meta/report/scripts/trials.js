// Finding trials: the filter over the grid and the list, and the tasks that the winner gained and lost.

const LISTED = 12;
const FILTERS = ["agent", "outcome", "cause", "split"];
const searchable = new Map(
  run.trials.map((trial) => [trial, `${trial.task} ${trial.cause} ${trial.detail}`.toLowerCase()]),
);

function matchingTrials() {
  const form = byId("filter").elements;
  const words = form.words.value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = FILTERS.map((name) => [name, form[name].value]).filter(([, value]) => value);
  return run.trials.filter(
    (trial) =>
      chosen.every(([name, value]) => String(trial[name]) === value) &&
      words.every((word) => searchable.get(trial).includes(word)),
  );
}

const trialItem = (trial) =>
  html(
    "li",
    {},
    html("span", {}, `Agent ${trial.agent}`),
    html("span", {}, trialLink(trial)),
    html("span", {}, html("i", { class: trial.outcome }), trial.cause || trial.outcome),
  );

function applyFilter() {
  const trials = matchingTrials();
  fill(byId("matches"), `${trials.length.toLocaleString("en")} of ${count(run.trials.length, "trial")}`);
  fill(byId("found"), trials.length < run.trials.length && longList(trials, trialItem, LISTED));
  if (trials.length) drawGrid(byId("grid"), trials);
  else fill(byId("grid"));
}

function prepareFilter(form) {
  for (const name of FILTERS) {
    const values = [...new Set(run.trials.map((trial) => String(trial[name])))].filter(Boolean);
    const label = (value) => (name === "agent" ? `${value} ${roleOf(run.agents[value])}` : value);
    form.elements[name].append(
      ...values.sort(inOrder).map((value) => html("option", { value }, label(value))),
    );
  }
  form.elements.words.addEventListener("input", applyFilter);
  for (const name of FILTERS) form.elements[name].addEventListener("change", applyFilter);
  form.addEventListener("submit", (event) => event.preventDefault());
  fill(
    byId("clear"),
    link("Clear", () => (form.reset(), applyFilter())),
  );
  const causes = [...new Set(run.trials.map((trial) => trial.cause))].sort();
  fill(byId("causes"), facts(causes.map((cause) => [cause, meaningOf(cause)])));
  applyFilter();
}

function failuresView(agent) {
  const failed = (trialsByAgent.get(agent.id) ?? []).filter((trial) => trial.outcome === "fail");
  const causes = [...groupBy(failed, (trial) => trial.cause)].sort((a, b) => b[1].length - a[1].length);
  const item = (trial) => html("li", { class: "plain" }, trialLink(trial));
  return [
    html("h4", {}, count(failed.length, "failure")),
    causes.map(([cause, trials]) =>
      html(
        "details",
        {},
        html("summary", {}, `${trials.length} × ${explainedCause(cause) || "low score"}`),
        longList(trials, item, LISTED),
      ),
    ),
  ];
}

function drawShifts(box) {
  const tasks = [...rivalsByTask]
    .map(([task, [seed, winner]]) => ({ task, seed, winner, gain: meanScore(winner) - meanScore(seed) }))
    .sort((a, b) => Math.abs(b.gain) - Math.abs(a.gain) || inOrder(a.task, b.task));
  const passes = (trials) => `${trials.filter((trial) => trial.outcome === "pass").length}/${trials.length}`;
  const item = ({ task, seed, winner }) =>
    html(
      "li",
      {},
      html("span", {}, seed[0].split),
      html("span", {}, link(shortNames.get(task), () => readSideBySide(task))),
      html("span", {}, `${passes(seed)} → ${passes(winner)}`),
    );
  const column = (id, title, some) =>
    html("div", { id }, html("h3", {}, `${title} ${count(some.length, "task")}`), longList(some, item, 6));
  fill(
    box,
    column("gained", "Gained", tasks.filter(({ gain }) => gain > 0)),
    column("lost", "Lost", tasks.filter(({ gain }) => gain < 0)),
  );
}

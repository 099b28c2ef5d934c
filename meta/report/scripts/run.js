// The run, as `cladewright show --json` gives it, and what several views ask of it.

const run = JSON.parse(byId("run").textContent);
const editsById = new Map(run.edits.map((edit) => [edit.id, edit]));

const birthOf = (agent) => editsById.get(agent.edit);

// Null for an agent with no holdout trial, whose score would be a guess.
function scoreOf(agent) {
  const [total, trials] = agent.holdout;
  return trials ? (agent.score ?? total / trials) : null;
}

function roleOf(agent) {
  if (agent.id === 0) return "seed";
  return agent.id !== run.selected ? "" : run.verdict.result ? "winner" : "leader";
}

// From the seed to that agent.
function lineTo(id) {
  const line = [];
  for (let agent = run.agents[id]; agent; agent = run.agents[agent.parent]) line.unshift(agent);
  return line;
}

const mainLine = lineTo(run.selected);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

// Null if none of them was scored.
function meanScore(trials) {
  const scored = trials.filter((trial) => trial.outcome !== "unscored");
  return scored.length ? scored.reduce((sum, trial) => sum + trial.score, 0) / scored.length : null;
}

const trialsByAgent = groupBy(
  run.trials.filter((trial) => trial.phase !== "control" && trial.outcome !== "unscored"),
  (trial) => trial.agent,
);

// The seed's trials and the winner's, for each task that both ran.
const rivalsByTask = (() => {
  const [seed, winner] = [0, run.selected].map((id) => groupBy(trialsByAgent.get(id) ?? [], (t) => t.task));
  const tasks = run.selected ? [...seed.keys()].filter((task) => winner.has(task)) : [];
  return new Map(tasks.map((task) => [task, [seed.get(task), winner.get(task)]]));
})();

const meaningOf = (cause) => (Object.hasOwn(run.causes, cause) ? run.causes[cause] : "");
const explainedCause = (cause) => (meaningOf(cause) ? `${cause} (${meaningOf(cause)})` : cause);

// Generated names differ at their ends, so a long one keeps as much of its end as tells it from the others.
const shortNames = (() => {
  const names = [...new Set(run.trials.map((trial) => trial.task))];
  const short = new Map();
  for (let [left, size] = [names, 24]; left.length; size += 8) {
    const end = (name) => name.slice(-size).replace(/^[^-]{0,8}-/, ""); // from the start of a word
    const labels = groupBy(left, (name) => (name.length > size + 1 ? `…${end(name)}` : name));
    for (const [label, same] of labels) if (same.length === 1) short.set(same[0], label);
    left = left.filter((name) => !short.has(name));
  }
  return short;
})();

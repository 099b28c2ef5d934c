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

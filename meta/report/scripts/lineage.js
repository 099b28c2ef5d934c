// The tree of agents, and the panel that describes the chosen one.

// A large tree is drawn as dots without numbers, so that its shape can be seen, unless it has to be tapped.
const isDense = run.agents.length > 80 && !byTouch;
const TREE = {
  margin: 34,
  shades: 5,
  leastSpread: 0.3, // of the colour scale, so that a difference of a few points does not look large
  ...(isDense
    ? { row: 14, radius: 5, narrowest: 18, widest: 44 }
    : { row: 34, radius: 13, narrowest: 36, widest: 96 }),
};
const nodes = new Map();
const branchTo = new Map(); // each agent's branch from its parent, as path data
const pathOf = (agents) => agents.map((agent) => branchTo.get(agent.id) ?? "").join("");

// An agent takes the first free row in its generation's column, but none above its parent's.
// The line to the winner comes first, so it runs along the top.
function layOut() {
  const children = groupBy(run.agents, (agent) => agent.parent);
  const places = new Map();
  const freeRow = []; // by depth
  for (const waiting = [run.agents[0]]; waiting.length;) {
    const agent = waiting.pop();
    const parent = places.get(agent.parent) ?? { depth: -1, row: 0 };
    const depth = parent.depth + 1;
    const row = Math.max(parent.row, freeRow[depth] ?? 0);
    const young = (children.get(agent.id) ?? []).sort((a, b) => mainLine.includes(b) - mainLine.includes(a));
    freeRow[depth] = row + 1;
    places.set(agent.id, { agent, depth, row, young });
    waiting.push(...[...young].reverse());
  }
  return places;
}

function drawScale(lowest, highest) {
  const shades = Array.from({ length: TREE.shades }, (_, shade) => html("i", { class: `shade-${shade}` }));
  const ramp = html(
    "span",
    {},
    `Score ${percent(lowest)}`,
    html("span", { class: "ramp" }, shades),
    percent(highest),
  );
  fill(byId("scale"), ramp, html("span", {}, html("i", { class: "untried" }), "no holdout trial"));
}

function drawTree(box) {
  const places = layOut();
  const deepest = Math.max(...[...places.values()].map((place) => place.depth));
  const fitting = (box.clientWidth - 2 * TREE.margin - 20) / (deepest || 1);
  const step = Math.floor(Math.min(TREE.widest, Math.max(TREE.narrowest, fitting)));
  const x = (id) => TREE.margin + step * places.get(id).depth;
  const y = (id) => TREE.margin + 10 + TREE.row * places.get(id).row;

  const scores = run.agents.map(scoreOf).filter((score) => score !== null);
  const lowest = scores.length ? Math.min(...scores, 1 - TREE.leastSpread) : 0;
  const highest = Math.max(...scores, lowest + TREE.leastSpread);
  const shadeOf = (score) => Math.round(((score - lowest) / (highest - lowest)) * (TREE.shades - 1));
  drawScale(lowest, highest);

  for (const { id, parent } of run.agents.slice(1)) {
    const middle = x(id) - step / 2;
    branchTo.set(
      id,
      `M${x(parent)} ${y(parent)}C${middle} ${y(parent)} ${middle} ${y(id)} ${x(id)} ${y(id)}`,
    );
  }
  for (const { agent } of places.values()) {
    const score = scoreOf(agent);
    const label = `Agent ${agent.id}: ${score === null ? "no holdout trial" : percent(score)}`;
    const attributes = {
      class: `node ${score === null ? "untried" : `shade-${shadeOf(score)}`}`,
      transform: `translate(${x(agent.id)} ${y(agent.id)})`,
      role: "button",
      tabindex: -1,
      "data-agent": agent.id,
      click: () => chooseAgent(agent.id),
      keydown: (event) => walkTree(event, places, agent),
    };
    const parts = [
      svg("title", {}, `${label}. ${birthOf(agent)?.change ?? ""}`),
      svg("circle", { class: "ring", r: TREE.radius + 3.5 }),
      svg("circle", { class: "disc", r: TREE.radius }),
      !isDense && svg("text", { y: 4 }, agent.id),
      roleOf(agent) && svg("text", { class: "role", y: -TREE.radius - 10 }, roleOf(agent)),
    ];
    nodes.set(agent.id, svg("g", attributes, parts));
  }
  const size = {
    width: 2 * TREE.margin + step * deepest,
    height: Math.max(...[...places.keys()].map(y)) + TREE.margin,
  };
  const paths = [
    svg("path", { class: "branches", d: pathOf(run.agents) }),
    svg("path", { id: "descent" }),
    svg("path", { class: "trunk", d: pathOf(mainLine) }),
  ];
  const attributes = { ...size, role: "group", "aria-label": "Agents; use the arrow keys" };
  fill(box, svg("svg", attributes, paths, [...nodes.values()]));
  chooseAgent(run.selected);
}

function walkTree(event, places, agent) {
  const { depth, young } = places.get(agent.id);
  const column = [...places.values()].filter((place) => place.depth === depth).map((place) => place.agent);
  const moves = {
    ArrowLeft: run.agents[agent.parent],
    ArrowRight: young[0],
    ArrowUp: column[column.indexOf(agent) - 1],
    ArrowDown: column[column.indexOf(agent) + 1],
  };
  if (!(event.key in moves)) return;
  event.preventDefault();
  if (moves[event.key]) goToAgent(moves[event.key].id);
}

function goToAgent(id) {
  chooseAgent(id);
  nodes.get(id).focus({ preventScroll: true });
  nodes.get(id).scrollIntoView({ block: "nearest", inline: "nearest" });
}

const agentLink = (id) => link(`agent ${id}`, () => goToAgent(id));

function chooseAgent(id) {
  for (const [other, node] of nodes) {
    node.setAttribute("aria-pressed", other === id);
    node.setAttribute("tabindex", other === id ? 0 : -1);
  }
  byId("descent").setAttribute("d", pathOf(lineTo(id)));
  const agent = run.agents[id];
  const score = scoreOf(agent);
  const tally = ([total, trials]) => (trials ? `${Number(total.toFixed(1))}/${trials}` : "–");
  const figures = [
    ["Estimated score", score === null ? "–" : percent(score)],
    ["95% lower bound", score === null || agent.bound === null ? "–" : percent(agent.bound)],
    ["Holdout", tally(agent.holdout)],
    ["Train", tally(agent.train)],
  ].map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));
  fill(
    byId("agent"),
    html("h3", {}, `Agent ${id}`, roleOf(agent) && html("span", { class: "badge" }, roleOf(agent))),
    id ? [originView(agent, agentLink(agent.parent)), evidenceView(agent)] : hint("The run started from it."),
    html("dl", { class: "figures" }, figures),
    score !== null &&
      hint(
        "The score and the bound also draw on its relatives' trials and on how hard each task is, " +
          "so they can be far from its own few passes.",
      ),
    failuresView(agent),
    id > 0 && changeView(agent),
  ).scrollTop = 0;
}

// Agents by tasks. All squares of one colour are a single path, so thousands of trials cost three elements.

const GRID = { smallest: 12, finger: 20, largest: 24, margins: 120 }; // in pixels
const SPLITS = ["train", "holdout", "sealed"];

function gridRows(shown) {
  const groups = groupBy(shown, (trial) => (trial.phase === "control" ? "control" : trial.agent));
  const rank = (agent) => (agent.id === run.selected ? -1 : agent.id);
  return [...groups]
    .map(([key, trials]) => {
      const agent = run.agents[trials[0].agent];
      const role = key === "control" ? "retries" : roleOf(agent);
      const name = `Agent ${agent.id}${key === "control" ? " with retries" : ""}`;
      return { agent, role, name, trials: groupBy(trials, (trial) => trial.task) };
    })
    .sort((a, b) => rank(a.agent) - rank(b.agent));
}

// Null stands for the gap between two splits.
function gridColumns(shown) {
  const tasks = [...groupBy(shown, (trial) => trial.task)]
    .map(([name, trials]) => ({ name, split: trials[0].split }))
    .sort((a, b) => inOrder(a.name, b.name));
  const groups = SPLITS.map((split) => tasks.filter((task) => task.split === split));
  return groups.flatMap((group) => (group.length ? [null, ...group] : [])).slice(1);
}

// Squares shrink so that every task is in view, but not below what can be read or tapped.
function squareSize(box, columns) {
  const least = byTouch ? GRID.finger : GRID.smallest;
  return Math.max(
    least,
    Math.min(GRID.largest, Math.floor((box.clientWidth - GRID.margins) / columns.length)),
  );
}

function gridPaths(rows, columns, size) {
  const columnOf = new Map(columns.map((task, at) => [task?.name, at]));
  const paths = { fail: "", pass: "", unscored: "" };
  const side = size - 2;
  rows.forEach((row, at) => {
    for (const [task, trials] of row.trials) {
      const block = (share) =>
        `M${columnOf.get(task) * size + 1} ${(at + 1) * size - 1}h${side}v${-side * share}h${-side}z`;
      const score = meanScore(trials);
      if (score === null) paths.unscored += block(1);
      else if (score < 1) paths.fail += block(1);
      if (score > 0) paths.pass += block(score);
    }
  });
  return Object.entries(paths).map(([outcome, d]) => svg("path", { class: outcome, d }));
}

function drawGrid(box, shown) {
  const [rows, columns] = [gridRows(shown), gridColumns(shown)];
  const size = squareSize(box, columns);
  box.style.setProperty("--square", `${size}px`);
  const cursor = svg("rect", { class: "cursor", width: size, height: size });
  let [row, column] = [0, 0];
  const trialsHere = () => rows[row].trials.get(columns[column]?.name);
  const title = () => `${rows[row].name} on ${columns[column].name} (${columns[column].split})`;

  function moveTo(toRow, toColumn) {
    row = Math.max(0, Math.min(rows.length - 1, toRow));
    column = Math.max(0, Math.min(columns.length - 1, toColumn));
    dress(cursor, { x: column * size, y: row * size }, []);
    const outcomes = [...groupBy(trialsHere() ?? [], (trial) => trial.outcome)].map(
      ([name, { length }]) => `${length} ${name}`,
    );
    fill(byId("square"), columns[column] && `${title()}: ${outcomes.join(", ") || "not tried"}`);
  }
  function point(event) {
    const { left, top } = squares.getBoundingClientRect();
    moveTo(Math.floor((event.clientY - top) / size), Math.floor((event.clientX - left) / size));
  }
  const open = () => trialsHere() && readTrials(title(), trialsHere());
  function keydown(event) {
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!move && event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    if (!move) return open();
    moveTo(row + move[0], column + move[1]);
    if (!columns[column]) moveTo(row, column + (move[1] || 1));
    cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  const attributes = {
    width: columns.length * size,
    height: rows.length * size,
    tabindex: 0,
    role: "application",
    "aria-label": "Trials; use the arrow keys and Enter",
    mousemove: point,
    click: (event) => (point(event), open()),
    focus: () => moveTo(row, column),
    keydown,
  };
  const squares = svg("svg", attributes, gridPaths(rows, columns, size), cursor);
  const splits = groupBy(columns.filter(Boolean), (task) => task.split);
  const headings = [...splits].map(([split, tasks]) =>
    html(
      "div",
      {},
      html("b", {}, split),
      tasks.map((task) => html("span", { title: printable(task.name) }, shortNames.get(task.name))),
    ),
  );
  const names = rows.map(({ agent, role }) => html("div", {}, role && html("small", {}, role), agent.id));
  fill(
    box,
    html("div", { class: "corner" }, "agent"),
    html("div", { class: "tasks" }, headings),
    html("div", { class: "agents" }, names),
    squares,
  );
}

// The leader's lower bound against what had been spent.

const CHART = { height: 260, left: 48, right: 28, top: 26, bottom: 46 };

// Round values from zero to `largest` or just beyond it, about `wanted` steps apart.
function ticks(largest, wanted) {
  const power = 10 ** Math.floor(Math.log10(largest / wanted));
  const step = power * [1, 2, 5, 10].find((multiple) => power * multiple >= largest / wanted);
  return Array.from({ length: Math.ceil(largest / step - 1e-9) + 1 }, (_, at) => at * step);
}

function drawProgress(box) {
  const [rows, width] = [run.progress, box.clientWidth];
  const paid = rows.at(-1).dollars > 0;
  const spend = (row) => (paid ? row.dollars : row.spent);
  const spendLabel = (amount) => (paid ? dollars(amount) : Math.round(amount).toLocaleString("en"));
  const steps = Math.max(2, Math.floor(width / 110));
  const most = rows.reduce((found, row) => Math.max(found, spend(row)), paid ? 0 : steps);
  const seedScore = scoreOf(run.agents[0]);
  const levels = ticks(
    rows.reduce((found, row) => Math.max(found, row.bound), Math.max(seedScore, 0.1)),
    4,
  );
  const x = (amount) => CHART.left + (amount / most) * (width - CHART.left - CHART.right);
  const y = (share) => CHART.top + (1 - share / levels.at(-1)) * (CHART.height - CHART.top - CHART.bottom);
  const rule = (kind, share) =>
    svg("line", { class: kind, x1: x(0), x2: x(most), y1: y(share), y2: y(share) });
  const label = (text, left, top, anchor) => svg("text", { x: left, y: top, "text-anchor": anchor }, text);

  const line =
    `M${x(spend(rows[0]))} ${y(rows[0].bound)}` +
    rows.map((row) => `H${x(spend(row))}V${y(row.bound)}`).join("");
  const dots = rows
    .filter((row, at) => at > 0 && row.leader !== rows[at - 1].leader && nodes.has(row.leader))
    .map((row) =>
      svg(
        "circle",
        { cx: x(spend(row)), cy: y(row.bound), r: 4.5, click: () => goToAgent(row.leader) },
        svg(
          "title",
          {},
          `Agent ${row.leader} took the lead at ${spendLabel(spend(row))}, with a 95% lower bound of ${percent(row.bound)}`,
        ),
      ),
    );
  const last = rows.at(-1);
  const ending = `agent ${last.leader}: ${percent(last.bound)}`;
  fill(
    box,
    svg(
      "svg",
      { width, height: CHART.height, role: "img", "aria-label": `The 95% lower bound ends with ${ending}` },
      levels.map((share) => [
        rule("axis", share),
        label(percent(share), CHART.left - 8, y(share) + 4, "end"),
      ]),
      ticks(most, steps).map(
        (amount) => amount <= most && label(spendLabel(amount), x(amount), y(0) + 18, "middle"),
      ),
      label(
        paid ? "spent on the search" : "trials spent, with an edit counted as five",
        x(most / 2),
        y(0) + 38,
        "middle",
      ),
      svg("path", { class: "area", d: `${line}V${y(0)}H${x(spend(rows[0]))}Z` }),
      seedScore !== null && rule("seed", seedScore),
      svg("path", { class: "line", d: line }),
      dots,
    ),
    html(
      "p",
      { class: "legend" },
      html("span", {}, html("i", { class: "stroke" }), `one-sided 95% lower bound, ending with ${ending}`),
      seedScore !== null &&
        html("span", {}, html("i", { class: "stroke seed" }), `the seed's score: ${percent(seedScore)}`),
    ),
  );
}

function followWidth(box, draw) {
  let drawn = null;
  const redraw = () => {
    if (box.clientWidth !== drawn) draw(box);
    drawn = box.clientWidth;
  };
  redraw();
  window.addEventListener("resize", redraw);
}

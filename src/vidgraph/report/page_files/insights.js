// What lies behind a caption: the visual words, and the graph of regions.
const INSIGHTS = {
  visualWords: { name: "visual-words", title: "Which frames each visual word attends to", noun: "visual words" },
  graphs: { name: "region-graph", title: "The graph before and after refinement", noun: "region graph" },
};

function whyAbsent(kind, clip) {
  const { noun } = INSIGHTS[kind];
  if (!sample().explained[kind].includes(model())) return `${byId("variant").value} has no ${noun}.`;
  if (!clip[kind].length) return `A run records the ${noun} only for the sampled clips, and this clip is not one of them.`;
  return `To stay small, this report holds the ${noun} of ${clip[kind].length} models only.`;
}

// The chosen variant's section, or why it has none. `draw` makes the nodes of its record.
function insight(kind, clip, draw) {
  if (!sample().explained[kind].length) return null;
  const { name, title } = INSIGHTS[kind], own = clip[kind].find((entry) => entry.variant === model());
  const switchTo = (other) => {
    switchVariant(other);
    byId("clip").querySelector(`.${name}`).focus();
  };
  const others = clip[kind]
    .filter((entry) => entry !== own)
    .map(({ variant }) => html("button", { type: "button", click: () => switchTo(variant) }, variant));
  return html(
    "section",
    { class: `insight ${name}`, tabindex: -1 },
    html("h4", {}, title, own && `: ${byId("variant").value}`),
    own ? draw(own) : html("p", { class: "muted absent" }, whyAbsent(kind, clip)),
    others.length > 0 && html("p", { class: "muted switch" }, "Switch to ", others),
  );
}

function visualWords(clip, strip) {
  const show = (row, place) => {
    strip.clear();
    strip.highlight(((place + 0.5) / row.length) * clip.frameCount - 0.5);
  };
  const word = (row, number, top) => {
    const peak = row.indexOf(Math.max(...row));
    const label = `Visual word ${number + 1} attends most to part ${peak + 1} of ${row.length}`;
    const cells = row.map((weight, place) =>
      html("span", {
        style: `--share:${Math.round((100 * weight) / top)}%`,
        title: `Word ${number + 1}, part ${place + 1}: ${weight.toFixed(3)}`,
        mouseenter: () => show(row, place),
      }),
    );
    return html("div", { role: "img", tabindex: 0, "aria-label": label, focus: () => show(row, peak) }, cells);
  };
  const channel = ({ title, weights }) => {
    // Even weights stay pale: none of them stands out.
    const top = Math.min(1, Math.max(...weights.flat(), 3 / weights[0].length));
    const rows = weights.map((row, number) => word(row, number, top));
    const scale = html("small", {}, ` full colour is ${top.toFixed(2)}`);
    return html("div", {}, html("h5", {}, title, scale), html("div", { class: "weights" }, rows));
  };
  return insight("visualWords", clip, ({ channels }) => [
    html("p", { class: "muted" }, "A row is a visual word, and time runs to the right. Point at a cell to find its frame."),
    html("div", { class: "pair" }, channels.map(channel)),
  ]);
}

const PANEL = 100, PITCH = 103; // A frame's width, and the step to the next, in the SVG's units.

// Detectors find an object several times over, and those labels would cover each other.
function apart(targets) {
  const kept = [];
  for (const target of targets) {
    const [x, y] = target.at;
    if (kept.every(({ at }) => Math.abs(at[0] - x) > 14 || Math.abs(at[1] - y) > 5)) kept.push(target);
  }
  return kept;
}

// One graph over three frames. `point(region)` is called when a region of the middle one is chosen.
function graphDrawing(clip, graph, stage, place, point) {
  const frame = clip.frames[place].number, height = PANEL / clip.aspect;
  const nodes = [0, 1, 2].map((side) => graph.nodes[frame + side - 1] ?? []);
  const count = nodes[1].length, bytes = atob(stage.weights);
  const weight = (region, side, other) =>
    (bytes.charCodeAt(((place * count + region) * 3 + side) * count + other) / 255) ** 2 * stage.top;
  const centre = (side, { box: [x1, y1, x2, y2] }) =>
    [side * PITCH + (x1 + x2) / 2, ((y1 + y2) / 200) * height];
  const targets = (region) =>
    nodes
      .flatMap((row, side) => row.map((node, other) => node && { at: centre(side, node), weight: weight(region, side, other) }))
      .filter((target) => target?.weight);

  const panels = nodes.map((row, side) => {
    const image = clip.frames.find(({ number }) => number === frame + side - 1)?.image;
    const area = { x: side * PITCH, width: PANEL, height };
    return row.length > 0 && [svg("rect", area), image && svg("image", { ...area, href: image, preserveAspectRatio: "none" })];
  });
  const dots = nodes.map((row, side) =>
    row.map((node, region) => {
      if (!node) return null;
      const [cx, cy] = centre(side, node);
      const button = { r: 2.6, role: "button", tabindex: 0, ...pointing(() => point(region)) };
      return svg("circle", { cx, cy, r: 1.6, ...(side === 1 && button) }, svg("title", {}, node.name));
    }),
  );
  const edges = svg("g"), labels = svg("g");
  const node = svg("svg", { class: "graph", viewBox: `0 0 ${2 * PITCH + PANEL} ${height}`, role: "group", "aria-label": stage.title }, panels, edges, dots, labels);

  function showEdges(region) {
    const source = nodes[1][region], [x, y] = centre(1, source), [x1, y1, x2, y2] = source.box;
    const found = targets(region).sort((a, b) => b.weight - a.weight);
    const top = Math.max(...graph.stages.map((each) => each.top));
    const curve = ({ at: [toX, toY], weight }) =>
      svg("path", {
        d: `M${x} ${y} Q${(x + toX) / 2} ${(y + toY) / 2 - Math.abs(toX - x) / 9} ${toX} ${toY}`,
        "stroke-width": 0.2 + (1.1 * weight) / top,
        opacity: 0.35 + (0.65 * weight) / top,
      });
    const outline = { class: "outline", x: PITCH + x1, y: (y1 * height) / 100, width: x2 - x1, height: ((y2 - y1) * height) / 100 };
    edges.replaceChildren(svg("rect", outline), ...found.map(curve));
    labels.replaceChildren(
      svg("text", { x, y: Math.max(y - 4, 4) }, source.name),
      ...apart(found).slice(0, 8).map(({ at, weight }) => svg("text", { x: at[0], y: Math.min(at[1] + 6.5, height - 1) }, weight.toPrecision(2))),
    );
  }
  return { node, showEdges };
}

function regionGraphs(clip) {
  const frames = setOptions(html("select"), clip.frames.map(({ number }) => String(number + 1)));
  frames.selectedIndex = Math.floor(clip.frames.length / 2);
  const draw = (graph, place) => {
    const first = graph.nodes[clip.frames[place].number].findIndex(Boolean);
    if (first < 0) return [html("p", { class: "muted" }, "No region of this frame has an edge.")];
    const point = (region) => drawings.forEach((drawing) => drawing.showEdges(region));
    const drawings = graph.stages.map((stage) => graphDrawing(clip, graph, stage, place, point));
    point(first);
    // On a narrow screen a graph keeps its size, and starts at its middle frame.
    const windows = drawings.map(({ node }) => html("div", { class: "scroll" }, node));
    requestAnimationFrame(() => windows.forEach((one) => (one.scrollLeft = (one.scrollWidth - one.clientWidth) / 2)));
    return windows.flatMap((one, number) => [html("h5", {}, graph.stages[number].title), one]);
  };
  return insight("graphs", clip, (graph) => {
    const body = html("div", {}, draw(graph, frames.selectedIndex));
    frames.addEventListener("change", () => body.replaceChildren(...draw(graph, frames.selectedIndex)));
    const help = "The best regions of a frame, between those of the frames before and after it. Point at a region of the middle frame to see its edges and their weights.";
    return [html("p", { class: "muted" }, help), html("div", { class: "controls" }, html("label", {}, "Frame", frames)), body];
  });
}

// The list of clips, and the one clip that is open. Only that one is drawn in full.
const FIRST_REFERENCES = 4;
const sample = () => DATA.samples[byId("sample").selectedIndex];
const variant = () => byId("variant").selectedIndex;
const score = (cider) => (cider === null ? "–" : cider.toFixed(1));
const folded = (text) => text.normalize("NFD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

const ORDERS = {
  sample: () => 0,
  best: (a, b) => b.cider[variant()] - a.cider[variant()],
  worst: (a, b) => a.cider[variant()] - b.cider[variant()],
  name: (a, b) => a.id.localeCompare(b.id, undefined, { numeric: true }),
};

function matches(clip, query) {
  clip.searched ??= [clip.id, clip.video, ...[...clip.references, ...clip.captions].map(plainText)].map(folded);
  // All the words must lie in one text: among twenty captions, almost any words occur apart.
  return clip.searched.some((text) => query.every((word) => text.includes(word)));
}

function references(clip, strip) {
  const list = (sentences) =>
    html("ul", { class: "references" }, sentences.map((pieces) => html("li", { dir: "auto" }, strip.sentence(pieces))));
  const rest = clip.references.slice(FIRST_REFERENCES);
  return [
    html("h4", {}, "References"),
    list(clip.references.slice(0, FIRST_REFERENCES)),
    rest.length > 0 && html("details", {}, html("summary", { class: "muted" }, `${rest.length} more`), list(rest)),
  ];
}

function captions(clip, strip) {
  const rows = sample().variants.map((name, number) =>
    html(
      "tr",
      { class: number === variant() ? "chosen" : "" },
      html("th", { scope: "row" }, name),
      html("td", { class: "said", dir: "auto" }, strip.sentence(clip.captions[number])),
      html("td", { class: "number" }, score(clip.cider[number])),
    ),
  );
  const head = html("tr", {}, html("th", {}, "Variant"), html("th", { style: "width:auto" }, "Caption"), html("th", { class: "number" }, "CIDEr"));
  return [html("h4", {}, "Captions"), html("table", { class: "captions" }, html("thead", {}, head), html("tbody", {}, rows))];
}

function showClip(clip, option) {
  for (const each of byId("clip-list").children) {
    each.setAttribute("aria-selected", each === option);
    each.tabIndex = each === option ? 0 : -1;
  }
  const strip = new FrameStrip(clip);
  const grounded = [...clip.references, ...clip.captions].flat().some((piece) => piece.word);
  const help = "Point at an underlined word to see its box, and the model’s attention to each frame.";
  byId("clip").replaceChildren();
  fill(byId("clip"), {}, [
    html("h3", {}, clip.id, clip.video !== clip.id && html("small", {}, ` in ${clip.video}`)),
    html("p", { class: "muted" }, clip.lacking, " ", grounded && help),
    // The frames stay in view while this part scrolls.
    html("div", {}, strip.node, references(clip, strip), captions(clip, strip), clip.visualWords.length > 0 && visualWords(clip, strip)),
    clip.graphs.length > 0 && regionGraphs(clip),
  ]);
}

function clipOption(clip) {
  const image = clip.frames[Math.floor(clip.frames.length / 2)].image;
  return html(
    "div",
    { role: "option", click: (event) => showClip(clip, event.currentTarget) },
    image && html("img", { src: image, alt: "" }),
    html("div", {}, html("div", { class: "name" }, clip.id), html("div", { dir: "auto" }, plainText(clip.captions[variant()]))),
    html("span", { class: "score", title: "CIDEr" }, score(clip.cider[variant()])),
  );
}

function listClips() {
  const query = folded(byId("search").value).split(/\s+/);
  const { clips, total } = sample();
  const found = clips.filter((clip) => matches(clip, query)).sort(ORDERS[byId("order").value]);
  const options = found.map(clipOption);
  byId("clip-list").replaceChildren(...options);
  byId("clip-list").scrollTop = 0;
  byId("found").textContent = `${found.length} of ${clips.length} sampled clips; the split has ${total.toLocaleString("en")}.`;
  byId("clip").hidden = byId("clip-list").hidden = !found.length;
  if (found.length) showClip(found[0], options[0]);
}

function chooseSample() {
  const { variants } = sample(), before = byId("variant").value;
  setOptions(byId("variant"), variants).selectedIndex = Math.max(0, variants.indexOf(before));
  listClips();
}

function moveInList({ key, target }) {
  const list = byId("clip-list");
  return {
    ArrowDown: target.nextElementSibling,
    ArrowUp: target.previousElementSibling,
    Home: list.firstElementChild,
    End: list.lastElementChild,
  }[key];
}

byId("clip-list").addEventListener("keydown", (event) => {
  const next = moveInList(event);
  if (next === undefined) return;
  event.preventDefault();
  next?.click();
  next?.focus();
});
setOptions(byId("sample"), DATA.samples.map(({ title }) => title)).addEventListener("change", chooseSample);
for (const id of ["search", "variant", "order"]) byId(id).addEventListener("input", listClips);
chooseSample();

// The list of clips, and the one clip that is open. Only that one is drawn in full.
const FIRST_REFERENCES = 4;
const sample = () => DATA.samples[byId("sample").selectedIndex];
const variant = () => byId("variant").selectedIndex;
const score = (cider) => (cider === null ? "–" : cider.toFixed(1));
const CONTROLS = ["sample", "variant", "order", "search"];
let openClip = ""; // Its id. It stays while a search hides it.

const ORDERS = {
  sample: () => 0,
  best: (a, b) => b.cider[variant()] - a.cider[variant()],
  worst: (a, b) => a.cider[variant()] - b.cider[variant()],
  name: (a, b) => a.id.localeCompare(b.id, undefined, { numeric: true }),
};

const matchingReferences = (clip) => clip.references.filter((pieces) => isMatch(plainText(pieces)));
const matches = (clip) =>
  [clip.id, clip.video, plainText(clip.captions[variant()])].some(isMatch) || matchingReferences(clip).length > 0;

function references(clip, strip) {
  const item = (pieces) => html("li", { dir: "auto" }, strip.sentence(pieces, marker(plainText(pieces))));
  const list = (sentences) => html("ul", { class: "references" }, sentences.map(item));
  const ordered = [...new Set([...matchingReferences(clip), ...clip.references])];
  const rest = ordered.slice(FIRST_REFERENCES);
  return [
    html("h4", {}, "References"),
    list(ordered.slice(0, FIRST_REFERENCES)),
    rest.length > 0 && html("details", {}, html("summary", { class: "muted" }, `${rest.length} more`), list(rest)),
  ];
}

function captions(clip, strip) {
  const rows = sample().variants.map((name, number) =>
    html(
      "tr",
      { class: number === variant() ? "chosen" : "" },
      html("th", { scope: "row" }, name),
      html("td", { class: "said", dir: "auto" }, strip.sentence(clip.captions[number], number === variant() ? marker(plainText(clip.captions[number])) : undefined)),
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
    html("h3", {}, html("a", { href: address(clip.id), title: "A link to this clip" }, clip.id), clip.video !== clip.id && html("small", {}, ` in ${clip.video}`)),
    html("p", { class: "muted" }, clip.lacking, " ", grounded && help),
    // The frames stay in view while this part scrolls.
    html("div", {}, strip.node, references(clip, strip), captions(clip, strip), clip.visualWords.length > 0 && visualWords(clip, strip)),
    clip.graphs.length > 0 && regionGraphs(clip),
  ]);
}

function clipOption(clip) {
  const image = clip.frames[Math.floor(clip.frames.length / 2)].image;
  const said = plainText(clip.captions[variant()]);
  const [reference] = [clip.id, said].some(isMatch) ? [] : matchingReferences(clip).map(plainText);
  const open = (event) => {
    openClip = clip.id;
    showClip(clip, event.currentTarget);
    remember(event.isTrusted); // The arrow keys would fill the history.
  };
  return html(
    "div",
    { role: "option", click: open },
    image && html("img", { src: image, alt: "" }),
    html(
      "div",
      {},
      html("div", { class: "name" }, marked(clip.id)),
      html("div", { dir: "auto" }, marked(said)),
      reference && html("div", { class: "muted", dir: "auto" }, "Reference: ", marked(reference)),
    ),
    html("span", { class: "score", title: "CIDEr" }, score(clip.cider[variant()])),
  );
}

function listClips() {
  const { clips, total, sampled, ends } = sample(), order = byId("order").value;
  const found = clips.filter(matches).sort(ORDERS[order]);
  const options = found.map(clipOption), list = byId("clip-list");
  list.replaceChildren(...options);
  const which = clips.length < total ? `: ${sampled} sampled from ${total.toLocaleString("en")}, and each variant’s ${ends} worst and ${ends} best` : "";
  byId("found").textContent = `${found.length} of ${clips.length} clips${which}.`;
  byId("clip").hidden = list.hidden = !found.length;
  const place = Math.max(found.findIndex(({ id }) => id === openClip), 0);
  if (!found.length) return;
  showClip(found[place], options[place]);
  list.scrollTop = options[place].offsetTop - options[0].offsetTop - list.clientHeight / 3;
  if (!byId("search").value || !openClip) openClip = found[place].id;
}

// What is shown, as the address's fragment.
function address(clip = openClip) {
  const state = { sample: sample().key, variant: byId("variant").value, order: byId("order").value, clip };
  const search = byId("search").value;
  return `#${new URLSearchParams(search ? { ...state, search } : state)}`;
}

function remember(asNewEntry) {
  if (address() === location.hash) return;
  history[asNewEntry ? "pushState" : "replaceState"](address(), "", address());
}

function choose(id, values, wanted) {
  byId(id).selectedIndex = Math.max(values.indexOf(wanted), 0);
}

function show(state) {
  choose("sample", DATA.samples.map(({ key }) => key), state.get("sample"));
  setOptions(byId("variant"), sample().variants);
  choose("variant", sample().variants, state.get("variant"));
  choose("order", Object.keys(ORDERS), state.get("order"));
  const search = state.get("search") ?? "";
  if (byId("search").value !== search) byId("search").value = search; // Or the caret would jump.
  openClip = state.get("clip") ?? "";
  listClips();
}

// An entry such as #tables names no clip, so it keeps what was shown as its state.
function restore() {
  const named = location.hash.includes("=");
  const fragment = named ? location.hash : (history.state ?? (openClip ? address() : "#"));
  show(new URLSearchParams(fragment.slice(1)));
  history.replaceState(address(), "");
  if (!named) return;
  const asked = new URLSearchParams(fragment.slice(1)), got = new URLSearchParams(address().slice(1));
  const gone = ["sample", "variant", "clip"].filter((key) => asked.has(key) && asked.get(key) !== got.get(key));
  if (gone.length) byId("found").prepend(html("strong", {}, `The link’s ${gone.join(" and ")} is not in this report. `));
  byId("clips").scrollIntoView();
}

function change({ target: { id } }) {
  const state = new URLSearchParams(address().slice(1));
  if (id === "order") state.delete("clip"); // One sorts to see what comes first.
  show(state);
  remember(id !== "search");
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
setOptions(byId("sample"), DATA.samples.map(({ title }) => title));
for (const id of CONTROLS) byId(id).addEventListener("input", change);
byId("search").form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("popstate", restore);
restore();

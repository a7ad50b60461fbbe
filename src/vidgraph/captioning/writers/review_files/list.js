// The list of cards: which clips it has, and where in it the user is. Only one page exists at a time.
const PER_PAGE = 48, PLACES = [location.pathname, clips[0]?.hash].map((id) => `vidgraph-place-1:${id}`); // The second outlives a move.
const FILTERS = {
  All: () => true,
  Unchecked: (clip) => !clip.state.checked,
  Checked: (clip) => clip.state.checked,
  Corrected: isCorrected,
  "Left out": isLeftOut,
  Flagged: (clip) => flagsOf(clip).length || doubtsOf(clip).length,
};
const placeOfClip = (clip) => `${clip.hash}@${clip.start}`;
let shown = clips, current = 0, page = -1, cards = new Map();

function byDoubt(a, b) {
  const rank = (clip) => [!flagsOf(clip).includes("doubtful"), -doubtsOf(clip).length, clip.state.checked, clip.match ?? 1];
  const [one, other] = [rank(a), rank(b)];
  return one.map((value, at) => value - other[at]).find(Boolean) ?? 0;
}

// A clip that the user has just dealt with stays in the list until this is called again.
function selectClips() {
  const alternatives = alternativesOf(byId("search").value), fits = FILTERS[byId("filter").value];
  shown = clips.filter((clip) => fits(clip) && answers(alternatives, `${clip.state.caption || clip.draft} ${clip.name}`));
  if (byId("doubts-first").checked) shown.sort(byDoubt);
  page = -1;
}

function showPage(number) {
  const pages = Math.ceil(shown.length / PER_PAGE), own = shown.slice(number * PER_PAGE, (number + 1) * PER_PAGE);
  stopPlaying();
  page = number;
  cards = new Map(own.map((clip) => [clip, cardOf(clip, { changed: refreshList, done: () => step(1) })]));
  byId("clips").replaceChildren(...own.flatMap((clip, at) => {
    const { node } = cards.get(clip);
    node.addEventListener("focusin", () => moveTo(number * PER_PAGE + at, false));
    return clip.hit && clip.hit.query !== own[at - 1]?.hit.query ? [make("h2", "", clip.hit.query), node] : [node];
  }));
  if (!shown.length) byId("clips").append(make("p", "", byId("search").value ? "No caption or name here has those words. `vidgraph search` finds moments by meaning." : "There are none."));
  byId("pages").hidden = pages < 2;
  byId("page").textContent = `Page ${page + 1} of ${pages}`;
  byId("earlier").disabled = page === 0;
  byId("later").disabled = page >= pages - 1;
}

function moveTo(place, focus = true) {
  const left = shown[current];
  current = Math.max(0, Math.min(place, shown.length - 1));
  if (page !== Math.floor(current / PER_PAGE)) showPage(Math.floor(current / PER_PAGE));
  if (left !== shown[current]) {
    stopPlaying();
    if (document.fullscreenElement) document.exitFullscreen();
  }
  for (const [clip, { node }] of cards) node.classList.toggle("current", clip === shown[current]);
  if (focus) {
    cards.get(shown[current])?.node.focus({ preventScroll: true });
    current ? cards.get(shown[current]).node.scrollIntoView({ block: "nearest" }) : scrollTo(0, 0);
  }
  const controls = { search: byId("search").value, filter: byId("filter").value, doubts: byId("doubts-first").checked, autoplay: byId("autoplay").checked };
  for (const key of about.readOnly ? [] : PLACES) storage.set(key, { ...controls, clip: shown[current] && placeOfClip(shown[current]), name: shown[current]?.name });
}

function step(by) {
  const from = current;
  say("");
  moveTo(current + by);
  refreshList();
  if (byId("autoplay").checked && current !== from) cards.get(shown[current]).actions.play();
}

function nextUnchecked() {
  const after = shown.findIndex((clip, at) => at > current && !clip.state.checked);
  const place = after < 0 ? shown.findIndex((clip) => !clip.state.checked) : after;
  place < 0 ? say("Every caption in this list is checked.") : step(place - current);
}

function reveal(clip) {
  if (!shown.includes(clip)) {
    byId("search").value = "";
    byId("filter").value = "All";
    selectClips();
  }
  moveTo(shown.indexOf(clip));
  refreshList();
}

function refreshList() {
  for (const card of cards.values()) card.refresh();
  markMatches(alternativesOf(byId("search").value));
  showStatus(shown.length);
}

// Returns to the clip that the address names, or else to where the user was.
function restorePlace() {
  const linked = clips.find((clip) => `#${placeOfClip(clip)}` === location.hash);
  const place = (!linked && !about.readOnly && (storage.get(PLACES[0]) ?? storage.get(PLACES[1]))) || {};
  byId("filter").replaceChildren(...Object.keys(FILTERS).map((name) => new Option(name, name, false, name === place.filter)));
  byId("search").value = place.search ?? "";
  byId("doubts-first").checked = place.doubts ?? false;
  byId("autoplay").checked = place.autoplay ?? false;
  if (linked) history.replaceState(null, "", location.pathname);
  selectClips();
  const alike = shown.filter((clip) => placeOfClip(clip) === place.clip);
  moveTo(shown.indexOf(linked ?? alike.find((clip) => clip.name === place.name) ?? alike[0]));
  refreshList();
}

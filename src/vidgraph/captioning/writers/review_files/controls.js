// Connects the keys and the buttons to what they do, and starts the page.
const onCard = (action) => () => cards.get(shown[current])?.actions[action]();
const columns = () => getComputedStyle(byId("clips")).gridTemplateColumns.split(" ").length;
const back = (from, to) => () => { const clip = travel(from, to); if (clip) reveal(clip); };

async function withTable(work) {
  document.activeElement.closest("article")?.focus({ preventScroll: true }); // Ends any typing.
  say(await work().catch((error) => error.message));
  showUnused();
  refreshList();
}

const save = () => withTable(saveTable);
const KEYS = [
  { keys: [" "], shown: "Space", does: "play", act: onCard("play") },
  { keys: ["Enter"], shown: "Enter", does: "accept", act: onCard("accept"), edits: true },
  { keys: ["e"], shown: "E", does: "correct", act: onCard("edit"), edits: true },
  { keys: ["x"], shown: "X", does: "leave out", act: onCard("leaveOut"), edits: true },
  { keys: ["ArrowRight", "j"], shown: "→", does: "next", act: () => step(1), repeats: true },
  { keys: ["ArrowLeft", "k"], shown: "←", does: "previous", act: () => step(-1), repeats: true },
  { keys: ["ArrowDown"], act: () => step(columns()), repeats: true },
  { keys: ["ArrowUp"], act: () => step(-columns()), repeats: true },
  { keys: ["n"], shown: "N", does: "next unchecked", act: nextUnchecked, edits: true },
  { keys: ["b"], shown: clips.some((clip) => clip.objects.length) && "B", does: "box", act: onCard("nextBox") },
  { keys: ["f"], shown: "F", does: "full screen", act: onCard("enlarge") },
  { keys: ["u", "Control+z"], shown: "U", does: "undo", act: back(undoable, redoable), edits: true },
  { keys: ["r", "Control+y", "Control+Shift+z"], shown: "R", does: "redo", act: back(redoable, undoable), edits: true },
  { keys: ["/"], shown: "/", does: "search", act: () => byId("search").select() },
  { keys: ["s", "Control+s"], shown: "S", does: "save", act: save, edits: true },
].filter((key) => !(key.edits && about.readOnly));

function pressed(event) {
  const control = event.ctrlKey || event.metaKey ? `Control+${event.shiftKey ? "Shift+" : ""}` : "";
  const name = control + (event.key.length === 1 ? event.key.toLowerCase() : event.key), { target } = event;
  if (target === byId("search") && ["Enter", "ArrowDown"].includes(name) && !event.isComposing) return () => moveTo(current);
  const typing = target.isContentEditable || target.matches("#search, select");
  const operating = target.matches("button, a, input, summary") && /^( |Enter|Arrow.*)$/.test(name);
  if (event.altKey || operating || (typing && name !== "Control+s")) return null;
  const key = KEYS.find(({ keys }) => keys.includes(name));
  return key && (event.repeat && !key.repeats ? () => {} : key.act); // A held key accepts only one clip.
}

function connect() {
  onkeydown = (event) => {
    const act = pressed(event);
    if (act) event.preventDefault();
    act?.();
  };
  const reselect = (focus) => () => { selectClips(); moveTo(0, focus); scrollTo(0, 0); refreshList(); };
  const thenResume = (act) => () => { moveTo(current); act(); };
  byId("search").oninput = reselect(false);
  byId("filter").onchange = byId("doubts-first").onchange = reselect(true);
  byId("autoplay").onchange = () => moveTo(current);
  byId("earlier").onclick = () => step((page - 1) * PER_PAGE - current);
  byId("later").onclick = () => step((page + 1) * PER_PAGE - current);
  byId("undo").onclick = back(undoable, redoable);
  byId("redo").onclick = back(redoable, undoable);
  byId("save").onclick = thenResume(save);
  byId("load").onclick = thenResume(() => byId("table").click());
  byId("table").onchange = ({ target }) => target.files[0] && withTable(() => loadTable(target.files[0])).then(() => { target.value = ""; });
  byId("message").lastChild.onclick = thenResume(() => say(""));
  byId("restore").onclick = thenResume(() => { restoreLost(); refreshList(); });
  byId("forget").onclick = thenResume(() => { forgetLost(); refreshList(); });
  onhashchange = restorePlace;
  // A card that is scrolled to must not end up under the header.
  const header = document.querySelector("header"), pad = () => { document.documentElement.style.scrollPaddingTop = `${header.offsetHeight}px`; };
  new ResizeObserver(pad).observe(header);
  pad();
}

function startEditing() {
  storage.set(NEWEST, about.tableTime);
  readEdits();
  adoptLegacyEdits();
  readEdits();
  showUnused();
  let timer = 0;
  onstorage = ({ key }) => {
    if (key && !key.startsWith(EDIT)) return;
    clearTimeout(timer); // A save in another tab changes many keys at once.
    timer = setTimeout(() => { readEdits(); showUnused(); refreshList(); }, 20);
  };
  onbeforeunload = (event) => { if (unsavedCount()) event.preventDefault(); };
}

history.scrollRestoration = "manual";
document.body.classList.toggle("read-only", about.readOnly);
byId("doubts").hidden = about.readOnly || !clips.some((clip) => clip.unsupported.length || clip.match !== null);
byId("keys").append(...KEYS.filter((key) => key.shown).map((key) => make("span", "", make("kbd", "", key.shown), ` ${key.does}`)));
prepareClips();
if (!about.readOnly) startEditing();
connect();
restorePlace();

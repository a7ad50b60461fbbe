// Each clip's state: the table's, under the edits that the browser holds.
// An edit is a row, with the state that was last saved. It names no path, so it survives a move.
const EDIT = "vidgraph-edit-1:", KEPT_MS = 30 * 86_400_000;
const undoable = [], redoable = [];
let strays = []; // This page's edits that fit no clip.
let table; // captions.csv as last seen: when it was changed, and its rows that no clip shows.

function prepareClips() {
  const repeats = new Map();
  for (const clip of clips) {
    clip.draft = oneLine(clip.caption);
    const id = JSON.stringify([clip.name, clip.start, clip.end, clip.draft]);
    clip.repeat = repeats.set(id, (repeats.get(id) ?? 0) + 1).get(id);
  }
  useTable(writtenRows(), about.tableTime);
  for (const clip of clips) clip.written = clip.base;
}

function useTable(rows, time) {
  const byClip = rowsByClip(rows), shown = new Set(byClip.values());
  for (const clip of clips) clip.state = clip.base = stateOf(byClip.get(clip), clip);
  table = { time, spare: rows.filter((row) => !shown.has(row) && isWorthKeeping(row)) };
}

const keyOf = (edit) => EDIT + JSON.stringify([edit.hash, edit.video, edit.start, edit.end, edit.draft, edit.isSpare ? edit.caption : edit.repeat]);
const tableIsNewer = (edit) => table.time >= edit.savedAt;
const isAsSaved = (edit) => Boolean(edit.saved) && sameState(edit, edit.saved);
const savedState = (clip) => (!clip.edit || tableIsNewer(clip.edit) ? clip.base : clip.edit.saved);
const isUnsaved = (clip) => !sameState(clip.state, savedState(clip));
const unsavedCount = () => clips.filter(isUnsaved).length + strays.filter((edit) => !isAsSaved(edit)).length;
const isLeftOut = (clip) => clip.state.checked && !clip.state.caption;
const isCorrected = (clip) => Boolean(clip.state.caption) && clip.state.caption !== clip.draft;
// The table has the model's caption where another was saved. It may have been saved over, by a
// spreadsheet that had it open, or a download may never have been moved.
const isLost = (clip) => Boolean(clip.past?.checked) && clip.base.caption === clip.draft && !sameCaption(clip.past, clip.base);

// What the table got from elsewhere, while the browser held another edit.
function rivalOf(clip) {
  const isNews = clip.edit && tableIsNewer(clip.edit) && clip.base.caption !== clip.edit.saved?.caption;
  return isNews && ![clip.draft, clip.state.caption].includes(clip.base.caption) ? clip.base : null;
}

// An edit leaves a person's own columns as the table has them now, but for those that it changed.
function editedState(edit, clip) {
  const changed = Object.entries(edit.others).filter(([heading, cell]) => cell !== edit.saved?.others[heading]);
  return stateOf(tableIsNewer(edit) ? { ...edit, others: { ...clip.base.others, ...Object.fromEntries(changed) } } : edit, clip);
}

function readEdits() {
  const edits = [...storage.entries().keys()].filter((key) => key.startsWith(EDIT)).map((key) => storage.get(key)).filter(Boolean);
  for (const clip of clips) Object.assign(clip, { state: clip.base, edit: null, past: null });
  strays = [];
  for (const edit of edits.sort((a, b) => a.time - b.time)) {
    // Another caption folder may have other drafts of the same video.
    const isOurs = edit.page === location.pathname, own = (edit.isSpare ? [] : clipsOf(edit)).filter((clip) => isOurs || clip.draft === edit.draft);
    if (tableIsNewer(edit) && isAsSaved(edit)) {
      // The table rules again. A tab with an older page may still need the edit for a while.
      if (isOurs && Date.now() - edit.time > KEPT_MS) storage.remove(keyOf(edit));
      for (const clip of own) Object.assign(clip, { state: clip.base, edit: null, past: edit });
    } else if (own.length) {
      for (const clip of own) Object.assign(clip, { state: editedState(edit, clip), edit, past: null });
    } else if (isOurs && !isUntouched(edit)) strays.push(edit);
  }
}

function storeEdit(edit) {
  const stored = { savedAt: 0, ...edit, page: location.pathname, time: Date.now() };
  storage.set(keyOf(stored), stored);
  return stored;
}

function setState(clip, state, saving = { saved: savedState(clip), savedAt: clip.edit?.savedAt ?? 0 }) {
  const copies = videosByHash.get(clip.hash).map((video) => video.name).filter((name) => name !== clip.name);
  const earlier = clip.edit, edit = storeEdit({ ...clipRow(clip, state), ...state, ...saving, repeat: clip.repeat, copies });
  if (earlier && keyOf(earlier) !== keyOf(edit) && clipsOf(earlier).length === 1) storage.remove(keyOf(earlier));
  Object.assign(clip, { state, edit, past: null });
}

// Every state that differs from the page's own is stored, so that a reload and other tabs show it.
function markSaved(states, time) {
  for (const [clip, saved] of states) {
    if (!isLost(clip) && (clip.edit || !sameState(saved, clip.written) || !sameState(saved, clip.past ?? saved))) {
      setState(clip, { ...clip.state, others: saved.others }, { saved, savedAt: time });
    }
  }
  strays = strays.map((edit) => storeEdit({ ...edit, saved: { caption: edit.caption, checked: edit.checked, others: edit.others }, savedAt: time }));
}

function restoreLost() {
  const lost = clips.filter(isLost);
  remember(lost.map((clip) => [clip, clip.state]));
  for (const clip of lost) setState(clip, { ...clip.base, caption: clip.past.caption, checked: true });
}

function forgetLost() {
  // An unchanged edit, rather than none, so that a tab with an older page follows.
  for (const clip of clips.filter(isLost)) setState(clip, clip.base, { saved: clip.base, savedAt: table.time });
  readEdits();
}

// A step is a list of clips, each with the state to return to.
function remember(step) {
  undoable.push(step);
  redoable.length = 0;
}

function change(clip, changes) {
  const state = { ...clip.state, ...changes };
  if (sameState(state, clip.state)) return;
  remember([[clip, clip.state]]);
  setState(clip, state);
}

function travel(from, to) {
  const step = from.pop();
  if (!step) return null;
  to.push(step.map(([clip]) => [clip, clip.state]));
  for (const [clip, state] of step) setState(clip, { ...state, others: clip.state.others });
  return step[0][0];
}

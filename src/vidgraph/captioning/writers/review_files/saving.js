// Loads a table into the page, and saves the page as a table: in place, or else as a download.
const TABLE = "captions.csv", NEWEST = `vidgraph-table-1:${location.pathname}`;
const pagePath = decoded(Uint8Array.from(unescape(location.pathname), (byte) => byte.charCodeAt()).buffer).replace(/^\/(?=\w:)/, "");
const folderPath = pagePath.replace(/\/[^/]*$/, "") || "/";
let directory = null; // The caption folder, once the user has let the page write there.

// The rows that no clip shows. They are saved again, so none is lost.
function spareRows() {
  const idOf = (row) => JSON.stringify([rowId(row), row.hash, row.others]);
  return [...groupBy([...table.spare, ...strays], idOf).values()].map(([first]) => first);
}

// Where the page and the table both changed a caption, the table's is kept in a column of its own.
const withRival = (state, rival) => (rival?.caption ? { ...state, others: { ...state.others, replaced: rival.caption } } : state);
const rivalsNote = (count) => (count ? ` The table had also changed ${counted(count, "caption")} that you edited. Yours count, and its texts are in the column \`replaced\`.` : "");

// Returns the text to save, with each clip's state in it.
function snapshot() {
  readEdits();
  const states = new Map(clips.map((clip) => [clip, withRival(clip.state, rivalOf(clip))]));
  const rows = [...states].filter(([clip, state]) => clip.draft || state.checked).map(([clip, state]) =>
    ({ ...clipRow(clip, state), ...(clip.whole ? { start: null, end: null } : {}) }));
  // Of two rows for one segment, the last counts.
  return { text: tableText([...spareRows(), ...rows]), states, note: rivalsNote(clips.filter(rivalOf).length) };
}

// Takes in, as edits, what a table has beyond the page's own. It unchecks no clip.
async function loadTable(file) {
  const rows = placedRows(await readTable(file)), byClip = rowsByClip(rows), step = [];
  let rivals = 0;
  readEdits();
  for (const [clip, row] of byClip) {
    const theirs = stateOf(row, clip), isNews = theirs.checked && ![clip.base, savedState(clip)].some((one) => sameCaption(one, theirs));
    let state = { ...clip.state, others: { ...clip.state.others, ...theirs.others } };
    if (isNews && sameCaption(clip.state, savedState(clip))) state = { ...theirs, others: state.others };
    else if (isNews && ![clip.draft, state.caption].includes(theirs.caption)) [state, rivals] = [withRival(state, theirs), rivals + 1];
    if (sameState(state, clip.state)) continue;
    step.push([clip, clip.state]);
    setState(clip, state);
  }
  const shown = new Set(byClip.values()), spare = new Set(spareRows().map(rowId));
  for (const row of rows.filter((row) => !shown.has(row) && !isUntouched(row) && !spare.has(rowId(row)))) {
    strays.push(storeEdit({ ...row, clips: undefined, isSpare: clipsOf(row).length > 0 })); // A spare one must not replace a clip's own.
  }
  if (step.length) remember(step);
  return `Loaded ${file.name}: ${counted(step.length, "change")}.${rivalsNote(rivals)}`;
}

async function chooseDirectory() {
  say(`Choose ${folderPath} to save there, or cancel to download the table.`);
  // A picker for the file itself would empty it before it could be read.
  const chosen = await showDirectoryPicker({ id: "vidgraph", mode: "readwrite" }).catch(() => null);
  // It tells no path, and opens where another page last saved. So its page must be as old as this.
  const itsPage = await chosen?.getFileHandle(pagePath.split("/").pop()).then((handle) => handle.getFile(), () => null);
  const [its, ours] = [itsPage?.lastModified, document.lastModified].map((time) => new Date(time).toLocaleString());
  if (chosen && its !== ours) throw new Error(`Not saved: ${chosen.name} is another folder, or has a newer page. Reload, which keeps your edits, save again, and choose ${folderPath}.`);
  return chosen;
}

// The file as it is now gets the edits, so whatever else has changed in it stays changed.
async function saveInPlace() {
  const handle = await directory.getFileHandle(TABLE, { create: true }), file = await handle.getFile();
  if (file.lastModified === about.tableTime) useTable(writtenRows(), about.tableTime);
  else if (file.size) useTable(placedRows(await readTable(file)), file.lastModified);
  const { text, states, note } = snapshot(), stream = await handle.createWritable();
  await stream.write(text);
  await stream.close();
  const { lastModified } = await handle.getFile(); // By the disk's clock, which may not be ours.
  readEdits();
  markSaved(states, Math.max(lastModified, table.time + 1));
  return `Saved in ${folderPath}.${note}`;
}

function download() {
  if (storage.get(NEWEST) !== about.tableTime) throw new Error("Another tab has a newer table. Reload this one, which keeps your edits, and save again.");
  const { text, states, note } = snapshot();
  markSaved(states, Math.max(Date.now(), table.time + 1));
  Object.assign(make("a", ""), { href: URL.createObjectURL(new Blob([text], { type: "text/csv" })), download: TABLE }).click();
  const caution = about.tableTime ? " (If that was edited since this page was made, first load it here and save again.)" : "";
  return `Downloaded.${note}${about.inFolder ? ` Move it to ${folderPath}/${TABLE}.${caution}` : ""}`;
}

function forShell(path) {
  if (/^[\w/.:-]+$/.test(path)) return path;
  return /^\w:/.test(path) ? `"${path}"` : `'${path.replaceAll("'", `'"'"'`)}'`;
}

async function saveTable() {
  if (about.inFolder && window.showDirectoryPicker && location.protocol === "file:") directory ??= await chooseDirectory();
  const done = !directory ? download() : await saveInPlace().catch((error) => {
    const isRefused = error instanceof DOMException;
    if (isRefused) directory = null;
    const cure = isRefused ? `Close any program that has ${TABLE} open` : "Mend it, or run `vidgraph review` and reload";
    throw new Error(`Not saved. ${error.message} ${cure}, and save again. Your edits are kept.`);
  });
  return about.inFolder ? `${done} Then update the subtitles and other files with: vidgraph review ${forShell(folderPath)}` : done;
}

// Loads a table into the page, and saves the page as a table: in place, or else as a download.
const TABLE = "captions.csv", NEWEST = `vidgraph-table-1:${location.pathname}`;
const pagePath = decoded(Uint8Array.from(unescape(location.pathname), (byte) => byte.charCodeAt()).buffer).replace(/^\/(?=\w:)/, "");
const folderPath = pagePath.replace(/\/[^/]*$/, "") || "/";
let directory = null; // The caption folder, once the user has let the page write there.

const rowId = (row) => JSON.stringify([plainName(row.video), row.start, row.end, row.caption]);

// The rows that no clip shows. They are saved again, so none is lost.
function spareRows() {
  const shown = new Set(clips.map((clip) => clip.row));
  const rows = [...about.rows.filter((_, at) => !shown.has(at)), ...strays];
  return [...groupBy(rows, rowId).values()].map(([first]) => first);
}

function allRows() {
  const rows = clips.filter((clip) => clip.draft || clip.state.checked).map((clip) =>
    ({ ...clipRow(clip, clip.state), ...(clip.whole ? { start: null, end: null } : {}) }));
  return [...spareRows(), ...rows]; // Of two rows for one segment, the last counts.
}

// Takes in the rows that are news to the page, and says in words what that changed.
function merge(rows, mayReplace) {
  const known = groupBy(about.rows, rowId), states = new Map(), step = [];
  const isKnown = (row) => known.get(rowId(row))?.some((one) => sameState(one, row) && [one.hash, ""].includes(row.hash));
  let taken = 0, refused = 0;
  for (const row of rows.filter((row) => !isKnown(row))) {
    const own = clipsOf(row);
    for (const clip of own) {
      if (!(isUntouched(row) && states.has(clip))) states.set(clip, stateOf({ ...row, others: { ...clip.state.others, ...row.others } }, clip));
    }
    if (!own.length && (!isUntouched(row) || Object.keys(row.others).length) && !strays.some((edit) => rowId(edit) === rowId(row))) {
      strays.push(storeEdit(row));
    }
  }
  for (const [clip, state] of states) {
    if (sameState(state, clip.state) || !mayReplace(clip, state)) continue;
    step.push([clip, clip.state]);
    if (isUnsaved(clip)) {
      refused += state.checked && ![savedState(clip), clip.state].some((one) => one.caption === state.caption);
      setState(clip, { ...clip.state, others: state.others });
    } else {
      taken += 1;
      setState(clip, state);
    }
  }
  if (step.length) remember(step);
  return `${counted(taken, "change")}${refused ? `. For ${counted(refused, "other clip")}, your unsaved edit here counts` : ""}`;
}

async function loadTable(file) {
  const rows = await readTable(file);
  readEdits();
  return `Loaded ${file.name}: ${merge(rows, (clip, state) => state.checked || !clip.state.checked)}.`;
}

async function chooseDirectory() {
  say(`Choose ${folderPath} to save there, or cancel to download the table.`);
  // A picker for the file itself would empty it before it could be read.
  const chosen = await showDirectoryPicker({ id: "vidgraph", mode: "readwrite" }).catch(() => null);
  await chosen?.getFileHandle(pagePath.split("/").pop()).catch(() => {
    throw new Error(`${chosen.name} is not this page's folder. Save again, and choose ${folderPath}.`);
  });
  return chosen;
}

async function saveInPlace() {
  const handle = await directory.getFileHandle(TABLE, { create: true }), file = await handle.getFile();
  const rows = file.lastModified === about.tableTime ? [] : await readTable(file);
  const stream = await handle.createWritable();
  readEdits();
  const taken = merge(rows, (clip) => file.lastModified >= (clip.edit?.savedAt ?? 0));
  const time = Date.now(), text = tableText(allRows());
  await stream.write(text);
  await stream.close();
  if (text === tableText(allRows())) markSaved(time); // Or else it was edited meanwhile.
  return `Saved in ${folderPath}${taken === "0 changes" ? "" : `. From the file it took ${taken}`}.`;
}

function download() {
  if (storage.get(NEWEST) !== about.tableTime) throw new Error("Another tab has a newer table. Reload this one, which keeps your edits, and save again.");
  readEdits();
  const table = new Blob([tableText(allRows())], { type: "text/csv" });
  markSaved(Date.now());
  Object.assign(make("a", ""), { href: URL.createObjectURL(table), download: TABLE }).click();
  return `Downloaded.${about.inFolder ? ` Move it to ${folderPath}/${TABLE}.` : ""}`;
}

async function saveTable() {
  if (about.inFolder && window.showDirectoryPicker && location.protocol === "file:") directory ??= await chooseDirectory();
  const done = !directory ? download() : await saveInPlace().catch((error) => {
    directory = null;
    throw new Error(`Not saved. ${error.message} Close any program that has ${TABLE} open, and save again.`);
  });
  return about.inFolder ? `${done} Then update the subtitles and other files with: vidgraph review "${folderPath}"` : done;
}

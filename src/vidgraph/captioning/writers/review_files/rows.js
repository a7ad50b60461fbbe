// Finds the clips that a row is about, by the rules of folder/corrections.py.
const plainName = (name) => name.normalize().split(/[\\/]/).filter((part) => part && part !== ".").join("/");
const videos = [...groupBy(clips, (clip) => clip.name)].map(([name, own]) => ({ name, hash: own[0].hash, clips: own }));
const videosByHash = groupBy(videos, (video) => video.hash);
const looseName = (name) => plainName(name).toLowerCase().split("/").pop();
const withoutExtension = (name) => name.replace(/\.\w+$/, "");
const videosByStem = groupBy(videos, (video) => withoutExtension(looseName(video.name)));

function named(typed, among) {
  const name = plainName(typed), forms = (video) => [plainName(video.name), withoutExtension(plainName(video.name))];
  const endsAlike = (one, other) => `/${one}`.toLowerCase().endsWith(`/${other}`.toLowerCase());
  const exact = among.filter((video) => forms(video).includes(name));
  return exact.length ? exact : among.filter((video) => forms(video).some((form) => endsAlike(form, name) || endsAlike(name, form)));
}

function videosOf(row) {
  if (!row.hash) {
    const stems = new Set([looseName(row.video), withoutExtension(looseName(row.video))]);
    const found = named(row.video, [...stems].flatMap((stem) => videosByStem.get(stem) ?? []));
    return found.length === 1 ? found : [];
  }
  const alike = (videosByHash.get(row.hash) ?? []).filter((video) => !row.copies?.includes(video.name));
  const found = named(row.video, alike);
  return found.length ? found : alike;
}

const overlapOf = (clip, start, end) => (Math.min(clip.end, end) - Math.max(clip.start, start)) / (Math.max(clip.end, end) - Math.min(clip.start, start));

function clipsOf(row) {
  return videosOf(row).flatMap((video) => {
    // A user's own table may give one clip several captions.
    const own = video.clips.filter((clip) => !clip.typed || (clip.draft === (row.draft || row.caption) && clip.repeat === (row.repeat ?? clip.repeat)));
    const start = row.start ?? 0, end = row.end ?? Math.max(...own.map((clip) => clip.end));
    const overlaps = own.map((clip) => {
      const rounded = Math.max(Math.abs(clip.start - start), Math.abs(clip.end - end)) <= about.rounding;
      return Math.max(overlapOf(clip, start, end) || 0, rounded ? about.minOverlap : 0);
    });
    const most = Math.max(about.minOverlap, ...overlaps);
    const best = own.filter((_, at) => overlaps[at] === most);
    if (row.caption || (best.length && (row.end !== null || best[0].typed))) return best;
    return own.filter((clip) => Math.min(clip.end, end) - Math.max(clip.start, start) >= about.minOverlap * (clip.end - clip.start));
  });
}

const isUntouched = (row) => Boolean(row.draft) && row.caption === row.draft && !row.checked;
const isWorthKeeping = (row) => !isUntouched(row) || Object.keys(row.others).length > 0;
const rowId = (row) => JSON.stringify([plainName(row.video), row.start, row.end, row.caption]);

// The rows of the page's own table, each with the clips that vidgraph gave it.
function writtenRows() {
  const own = groupBy(clips, (clip) => clip.row);
  return about.rows.map((row, at) => ({ ...row, clips: own.get(at) ?? [] }));
}

// Gives rows their clips. Of a row that it has seen, vidgraph knows best which video it was for.
function placedRows(rows) {
  const seen = groupBy(writtenRows().filter((row) => !isUntouched(row)), rowId);
  const names = groupBy(new Map(rows.map((row) => [row.hash + row.video, row])).values(), (row) => row.hash);
  return rows.map((row) => {
    const known = seen.get(rowId(row))?.find((one) => [one.hash, ""].includes(row.hash));
    if (known) return { ...row, hash: known.hash, reason: known.reason, clips: known.clips };
    const copies = row.hash ? names.get(row.hash).map((one) => one.video).filter((name) => name !== row.video) : [];
    return { ...row, clips: clipsOf({ ...row, copies }) };
  });
}

// Returns each clip's row: an edited one before an untouched one, then the closest, then the last.
function rowsByClip(rows) {
  const best = new Map(), rank = (row, clip) => 2 * !isUntouched(row) + (overlapOf(clip, row.start ?? 0, row.end ?? clip.end) || 0);
  for (const row of rows) {
    for (const clip of row.clips) if (!best.has(clip) || rank(row, clip) >= rank(best.get(clip), clip)) best.set(clip, row);
  }
  return best;
}

// A state is what a person made of a clip. Checked with an empty caption, it is left out.
function stateOf(row, clip) {
  const others = row?.others ?? {};
  if (!row || isUntouched(row)) return { caption: clip.draft, checked: false, others };
  return { caption: row.caption, checked: row.checked || row.caption !== clip.draft, others };
}

const sameCaption = (one, other) => one.caption === other.caption && one.checked === other.checked;
const sameOthers = (one, other) => JSON.stringify(Object.entries(one.others).sort()) === JSON.stringify(Object.entries(other.others).sort());
const sameState = (one, other) => sameCaption(one, other) && sameOthers(one, other);

function clipRow(clip, state) {
  const others = clip.split ? { split: clip.split, ...state.others } : state.others;
  return { video: clip.name, start: clip.start, end: clip.end, draft: clip.draft, hash: clip.hash, ...state, others };
}

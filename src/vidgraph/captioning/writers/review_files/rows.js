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

function clipsOf(row) {
  return videosOf(row).flatMap((video) => {
    // A user's own table may give one clip several captions.
    const own = video.clips.filter((clip) => !clip.typed || (clip.draft === (row.draft || row.caption) && clip.repeat === (row.repeat ?? clip.repeat)));
    const start = row.start ?? 0, end = row.end ?? Math.max(...own.map((clip) => clip.end));
    const overlaps = own.map((clip) => {
      const overlap = (Math.min(clip.end, end) - Math.max(clip.start, start)) / (Math.max(clip.end, end) - Math.min(clip.start, start));
      const rounded = Math.max(Math.abs(clip.start - start), Math.abs(clip.end - end)) <= about.rounding;
      return Math.max(overlap || 0, rounded ? about.minOverlap : 0);
    });
    const most = Math.max(about.minOverlap, ...overlaps);
    const best = own.filter((_, at) => overlaps[at] === most);
    if (row.caption || (best.length && (row.end !== null || best[0].typed))) return best;
    return own.filter((clip) => Math.min(clip.end, end) - Math.max(clip.start, start) >= about.minOverlap * (clip.end - clip.start));
  });
}

const isUntouched = (row) => Boolean(row.draft) && row.caption === row.draft && !row.checked;

// A state is what a person made of a clip. Checked with an empty caption, it is left out.
function stateOf(row, clip) {
  const others = row?.others ?? {};
  if (!row || isUntouched(row)) return { caption: clip.draft, checked: false, others };
  return { caption: row.caption, checked: row.checked || row.caption !== clip.draft, others };
}

function sameState(one, other) {
  const text = (state) => JSON.stringify([state.caption, state.checked, Object.entries(state.others).sort()]);
  return text(one) === text(other);
}

function clipRow(clip, state) {
  const others = clip.split ? { split: clip.split, ...state.others } : state.others;
  return { video: clip.name, start: clip.start, end: clip.end, draft: clip.draft, hash: clip.hash, ...state, others };
}

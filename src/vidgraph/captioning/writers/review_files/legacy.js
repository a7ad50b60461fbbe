// Takes over, once, the corrections that the page of version 0.2 left in the browser.
// Their keys are [page, address, start, end, typed caption] and a count. They are left as they are.
function adoptLegacyEdits() {
  const resolved = (address, page) => new URL(address, new URL(page, location.href)).href;
  const byAddress = groupBy(clips, (clip) => clip.address), byUrl = groupBy(clips, (clip) => resolved(clip.address, location.pathname));
  for (const [key, text] of storage.entries()) {
    const [, list, repeat] = key.match(/^(\["\/.*","\.\/.*\])(\d+)$/s) ?? [], mark = `vidgraph-adopted-1:${key}`;
    if (!list || storage.get(mark) === text) continue;
    const [page, address, start, end, typed] = JSON.parse(list);
    const ofVideo = (byUrl.get(resolved(address, page)) ?? byAddress.get(address) ?? []).filter((clip) => (clip.typed ? clip.caption : null) === typed);
    const clip = ofVideo.find((clip) => clip.start === start && clip.end === end && clip.repeat === Number(repeat));
    const state = { caption: oneLine(text), checked: true };
    if (clip) {
      // A table of 0.2 may be older than the browser's correction, so its caption becomes a rival.
      if (!clip.edit && !clip.past && clip.base.caption !== state.caption) setState(clip, { ...clip.state, ...state }, { saved: stateOf(null, clip) });
    } else if (page === location.pathname && ofVideo.length) { // The video has been cut anew.
      storeEdit({ video: ofVideo[0].name, hash: ofVideo[0].hash, start, end, draft: "", others: {}, ...state });
    } else continue;
    if (!storage.unstored.size) storage.set(mark, text);
  }
}

// Says what is checked, what is left, what is unsaved, and which corrections fit no clip.
function showStatus(shownCount) {
  const count = (fits) => clips.filter(fits).length, number = (value) => value.toLocaleString("en");
  const some = shownCount < clips.length ? `${number(shownCount)} of ` : "";
  const all = some + counted(clips.length, about.readOnly ? "moment" : "caption");
  if (about.readOnly) return byId("status").replaceChildren(all);
  const checked = count((clip) => clip.state.checked), unsaved = unsavedCount();
  const kinds = `${number(count(isCorrected))} corrected, ${number(count(isLeftOut))} left out`;
  const risk = storage.unstored.size ? ", which this browser can't keep" : "";
  const pending = about.inFolder && count((clip) => !sameState(clip.state, clip.written));
  byId("status").replaceChildren(
    `${all} · ${number(checked)} checked`, make("span", "wide", ` (${kinds})`), ` · ${number(clips.length - checked)} to go`,
    ...(unsaved ? [" · ", make("b", "", `${number(unsaved)} unsaved${risk}`)] : pending ? [" · saved, and waiting for `vidgraph review`"] : []),
  );
  Object.assign(byId("progress"), { max: clips.length || 1, value: checked });
  const lost = clips.filter(isLost), names = [...new Set(lost.map((clip) => clip.name))];
  byId("lost").hidden = !lost.length;
  byId("lost").firstChild.textContent = `captions.csv lacks ${counted(lost.length, "edit")} that you saved here, of ${names.slice(0, 3).join(", ")}${names.length > 3 ? " and more" : ""}.`;
  byId("undo").disabled = !undoable.length;
  byId("redo").disabled = !redoable.length;
}

function showUnused() {
  const rows = spareRows().filter((row) => !isUntouched(row)), [summary, list] = byId("unused").children;
  byId("unused").hidden = !rows.length;
  summary.textContent = `Corrections that fit no clip here: ${rows.length}. They stay in the saved table.`;
  list.replaceChildren(...rows.map((row) => {
    const times = row.end === null ? "" : ` ${clock(row.start ?? 0)}–${clock(row.end)}`;
    const reason = row.reason ?? "this page lacks its video, or that segment of it.";
    return make("li", "", `${row.video}${times}: ${row.caption ? `“${row.caption}”` : "left out"}`, make("div", "about", `Not applied: ${reason}`));
  }));
}

// A clip's card: its picture, its caption to correct, and what is known of it.
const doubtsOf = (clip) => (clip.state.checked ? [] : clip.unsupported);
const flagsOf = (clip) => clip.flags.filter((flag) => flag !== "doubtful" || !clip.state.checked);
const objectsOf = (clip) => clip.objects.filter((object) => placeOf(object.word, clip.state.caption, object.at) >= 0);

function markedCaption(clip, point) {
  const caption = clip.state.caption, pieces = [];
  const marks = [
    ...clip.objects.map((object) => ({ object, text: object.word, at: placeOf(object.word, caption, object.at) })),
    ...doubtsOf(clip).map((text) => ({ text, at: placeOf(text, caption) })),
  ];
  let taken = 0;
  for (const { object, text, at } of marks.sort((a, b) => a.at - b.at)) {
    if (at < taken) continue;
    const span = make("span", object ? "object" : "doubt", text);
    if (object) Object.assign(span, { onpointerenter: () => point(object), onpointerleave: () => point(null) });
    pieces.push(caption.slice(taken, at), span);
    taken = at + text.length;
  }
  return [...pieces, caption.slice(taken)].filter(Boolean);
}

function aboutOf(clip) {
  const parts = videosByHash.get(clip.hash).find((video) => video.name === clip.name).clips;
  const facts = [
    (clip.plays || clip.strip.length || !clip.whole) && `${clock(clip.start)}–${clock(clip.end)}`,
    !clip.hit && parts.length > 1 && `${parts.indexOf(clip) + 1}\u00a0of\u00a0${parts.length}`,
    clip.hit && `score ${clip.hit.score.toFixed(3)}`,
    clip.hit?.link && Object.assign(make("a", "", "Correct\u00a0it"), { href: clip.hit.link }),
  ];
  return make("p", "about", make("span", "name", clip.name), ...facts.filter(Boolean).flatMap((fact) => [" · ", fact]));
}

function measuredTags(clip) {
  return [
    ...flagsOf(clip).map((flag) => make("span", "flag", flag)),
    clip.camera && make("span", "camera", `camera: ${clip.camera}`),
    clip.match !== null && clip.state.caption === clip.draft && make("span", "match", `match ${clip.match.toFixed(3)}`),
  ].filter(Boolean);
}

// `changed` is called after each edit, and `done` when the user has finished with the clip.
function cardOf(clip, { changed, done }) {
  const caption = Object.assign(make("p", "caption"), { dir: "auto" }), note = make("p", "note"), tags = make("p", "tags");
  const badge = make("span", "state"), player = playerOf(clip, (fault) => { playFault = fault; refresh(); });
  let chosen = null, beforeTyping = null, playFault = "";

  const actions = {
    accept() { if (clip.state.caption) change(clip, { checked: true }); done(); },
    leaveOut() {
      if (isLeftOut(clip)) return actions.revert();
      change(clip, { caption: "", checked: true });
      done();
    },
    revert() { change(clip, { caption: clip.draft, checked: false }); changed(); },
    edit() { caption.focus(); getSelection().selectAllChildren(caption); getSelection().collapseToEnd(); },
    play: player.toggle,
    enlarge() { document.fullscreenElement ? document.exitFullscreen() : player.screen.requestFullscreen(); },
    nextBox() { choose(objectsOf(clip)[objectsOf(clip).indexOf(chosen) + 1] ?? null); },
  };
  const button = (text, action) => Object.assign(make("button", "", text), { onclick() { node.focus({ preventScroll: true }); action(); } });
  const buttons = { accept: button("Accept", actions.accept), leaveOut: button("Leave out", actions.leaveOut), revert: button("Revert", actions.revert) };
  const node = make("article", "", player.screen, caption, note, tags, aboutOf(clip), make("p", "actions editing", ...Object.values(buttons)));
  Object.assign(node, { tabIndex: -1, ariaLabel: clip.name });
  player.screen.append(badge);
  player.screen.onclick = () => node.focus({ preventScroll: true }); // So the keys go on working.

  function choose(object) {
    player.point((chosen = object), true);
    refresh();
  }

  function refresh() {
    const rival = rivalOf(clip), doubts = doubtsOf(clip);
    note.textContent = [
      doubts.length && `Not found in the video: ${doubts.join("; ")}`,
      rival && `Saving replaces what captions.csv has meanwhile: ${rival.caption || "left out"}`,
      playFault,
    ].filter(Boolean).join("\n");
    const boxes = objectsOf(clip).map((object) =>
      Object.assign(button(object.word, () => choose(object === chosen ? null : object)), { ariaPressed: object === chosen, title: "Show its box" }));
    const shape = JSON.stringify([boxes.map((box) => box.outerHTML), measuredTags(clip).map((tag) => tag.textContent)]);
    if (shape !== tags.shape) Object.assign(tags, { shape }).replaceChildren(...measuredTags(clip), ...boxes); // Or a click would be lost.
    badge.textContent = isLeftOut(clip) ? "Left out" : isCorrected(clip) ? "Corrected" : clip.state.checked ? "Accepted" : "";
    node.classList.toggle("left-out", isLeftOut(clip));
    node.classList.toggle("corrected", isCorrected(clip));
    buttons.accept.disabled = clip.state.checked;
    buttons.leaveOut.disabled = isLeftOut(clip);
    buttons.revert.disabled = !clip.state.checked;
    // While another window has the focus, the caption keeps its cursor.
    const hasCursor = document.activeElement === caption && oneLine(caption.innerText) === clip.state.caption;
    if (!beforeTyping && !hasCursor) caption.replaceChildren(...markedCaption(clip, (object) => player.point(object ?? chosen)));
  }

  function finishTyping() {
    if (beforeTyping && !sameState(beforeTyping, clip.state)) remember([[clip, beforeTyping]]);
    beforeTyping = null;
    changed();
  }

  caption.dataset.draft = clip.draft;
  if (!about.readOnly) Object.assign(caption, { contentEditable: "plaintext-only", role: "textbox", ariaLabel: `Caption of ${clip.name}` });
  caption.onfocus = () => { beforeTyping = clip.state; };
  caption.onblur = finishTyping;
  caption.oninput = () => {
    const text = oneLine(caption.innerText);
    setState(clip, text === beforeTyping.caption ? beforeTyping : { ...clip.state, caption: text, checked: true });
    changed();
  };
  caption.onkeydown = (event) => {
    if (!["Enter", "Escape"].includes(event.key) || event.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    node.focus();
    getSelection().removeAllRanges();
    if (event.key === "Enter") actions.accept();
  };
  refresh();
  return { node, refresh, actions };
}

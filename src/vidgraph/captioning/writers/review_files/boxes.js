// Where an object is, in the caption and in the picture.
const BOX_SECONDS = 0.3; // How near to its frame a box is shown.
const GLIDE_SECONDS = 1.5; // Between frames that are nearer, a box that stays on one thing glides.

function placeOf(word, text, usual) {
  const letter = /[\p{L}\p{N}]/u;
  const isWord = (at) => text.startsWith(word, at) && !letter.test((text[at - 1] ?? "") + (text[at + word.length] ?? ""));
  if (usual !== undefined && isWord(usual)) return usual;
  let at = text.indexOf(word);
  while (at >= 0 && !isWord(at)) at = text.indexOf(word, at + 1);
  return at;
}

function boxAt(object, time) {
  const sampled = [...object.track, ...object.absent.map((absent) => [absent, null])].sort((a, b) => a[0] - b[0]);
  const [from, one] = sampled.findLast(([at]) => at <= time) ?? [-Infinity], [to, other] = sampled.find(([at]) => at > time) ?? [Infinity];
  const overlap = one && other && [0, 1].every((axis) => Math.max(one[axis], other[axis]) < Math.min(one[axis + 2], other[axis + 2]));
  if (overlap && to - from <= GLIDE_SECONDS) return one.map((side, at) => side + ((other[at] - side) * (time - from)) / (to - from));
  if (Math.min(time - from, to - time) > BOX_SECONDS) return null;
  return time - from <= to - time ? one : other;
}

function overlayOf(clip) {
  const [overlay, outline] = ["svg", "rect"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  overlay.setAttribute("viewBox", `0 0 ${clip.size.join(" ")}`);

  function drawBox(box) {
    overlay.replaceChildren(...(box ? [outline] : []));
    if (!box) return;
    const [x, y, right, bottom] = box;
    for (const [name, value] of Object.entries({ x, y, width: right - x, height: bottom - y })) outline.setAttribute(name, value);
  }

  return { overlay, drawBox };
}

// A clip's frames, and the sentences whose words put boxes on them.
class FrameStrip {
  constructor(clip) {
    this.frames = new Map();
    for (const { number, time, image } of clip.aspect ? clip.frames : []) {
      const label = image ? `${time.toFixed(1)} s` : `frame ${number + 1}`;
      const picture = html("div", { class: "picture" }, image && html("img", { src: image, alt: `Frame at ${label}` }));
      const weight = html("span");
      const caption = html("figcaption", {}, html("span", {}, label), weight);
      const node = html("figure", { class: "frame" }, picture, caption);
      this.frames.set(number, { node, picture, weight });
    }
    const count = this.frames.size;
    const columns = count <= 6 || clip.aspect < 0.8 ? count : Math.ceil(count / 2);
    const nodes = [...this.frames.values()].map((frame) => frame.node);
    this.node = html("div", { class: "frames", style: `--columns:${columns};--aspect:${clip.aspect}` }, nodes);
  }

  clear() {
    this.pointed?.classList.remove("pointed");
    this.node.style.removeProperty("--mark");
    this.node.querySelectorAll(".box").forEach((box) => box.remove());
    for (const { node, weight } of this.frames.values()) {
      node.classList.remove("peak");
      weight.textContent = "";
    }
  }

  // Marks the shown frame that is nearest to `number`, and scrolls a narrow strip to it.
  highlight(number) {
    const [nearest] = [...this.frames.keys()].sort((a, b) => Math.abs(a - number) - Math.abs(b - number));
    const node = this.frames.get(nearest)?.node;
    if (!node) return;
    node.classList.add("peak");
    this.node.scrollLeft = node.offsetLeft - (this.node.clientWidth - node.offsetWidth) / 2;
  }

  showWord(mark, button) {
    this.clear();
    this.pointed = button;
    button.classList.add("pointed");
    this.node.style.setProperty("--mark", colour(mark.colour));
    for (const [number, x1, y1, x2, y2] of mark.boxes) {
      const { picture, weight } = this.frames.get(number);
      const style = `left:${x1}%;top:${y1}%;width:${x2 - x1}%;height:${y2 - y1}%`;
      picture.append(html("div", { class: "box", style }));
      if (mark.attention.length) weight.textContent = ` · ${Math.round(100 * mark.attention[number])}%`;
    }
    this.highlight(mark.frame);
  }

  // `mark` makes a piece of text into nodes.
  sentence(pieces, mark = (text) => text) {
    return pieces.map((piece) => {
      if (typeof piece === "string") return mark(piece);
      const show = (event) => this.showWord(piece, event.currentTarget);
      const style = `--mark:${colour(piece.colour)}`;
      return html("button", { type: "button", class: "word", style, ...pointing(show) }, mark(piece.word));
    });
  }
}

const plainText = (pieces) => pieces.map((piece) => piece.word ?? piece).join("");

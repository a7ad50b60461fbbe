// Plays one clip at a time: the video itself, or its strip of frames if the browser can't.
const FRAME_SECONDS = 0.4; // For which a frame of a strip is shown.
const LAST_SECONDS = 0.03; // Stopping this early keeps the next shot out of view.
let stopPlaying = () => {};

// A source has `progress`, from 0 to 1, and the `time` of the picture that it shows.
function videoSource(clip, still, fail) {
  const video = Object.assign(make("video", ""), { playsInline: true, hidden: true, src: `${clip.address}#t=${clip.start + 0.001}` });
  Object.assign(video, { onerror: fail, onloadedmetadata: () => video.videoWidth || fail() });
  // Until it has reached the clip's start, it would show the film's first frame.
  video.onseeked = video.onplaying = () => { if (!video.seeking) video.hidden = false; };
  const length = Math.max(clip.end - clip.start - LAST_SECONDS, 0.001);
  still.after(video);
  return {
    label: "",
    get time() { return video.currentTime; },
    get progress() { return video.ended ? 1 : (video.currentTime - clip.start) / length; },
    set progress(share) { video.currentTime = clip.start + 0.001 + share * length; },
    run(on) { on ? video.play().catch(() => {}) : video.pause(); }, // `fail` says why not.
    advance() {},
    close() {
      Object.assign(video, { onerror: null }).removeAttribute("src");
      video.load(); // Frees the decoder.
      video.remove();
    },
  };
}

function stripSource(clip, still) {
  return {
    label: `Preview: ${counted(clip.strip.length, "frame")}`,
    progress: 0,
    run() {},
    advance(seconds) {
      this.progress += seconds / FRAME_SECONDS / clip.strip.length;
      const [time, picture] = clip.strip[Math.min(Math.floor(this.progress * clip.strip.length), clip.strip.length - 1)];
      if (time !== this.time) still.src = picture;
      this.time = time;
    },
    close() {},
  };
}

function playerOf(clip, warn) {
  const still = Object.assign(make("img", ""), { src: clip.stills[0][1], alt: "" }), { overlay, drawBox } = overlayOf(clip);
  const button = Object.assign(make("button", "play", "▶"), { ariaLabel: `Play ${clip.name}`, onclick: toggle, hidden: !clip.plays && !clip.strip.length });
  const slider = Object.assign(make("input", ""), { type: "range", max: 1, step: 0.01, hidden: true, ariaLabel: "Time" });
  const label = make("span", "source"), screen = make("div", "screen", still, overlay, button, slider, label);
  let source = null, playing = false, pointed = null, plays = clip.plays, timer = 0;

  function draw() {
    if (source) return drawBox(pointed && boxAt(pointed, source.time));
    const [time, picture] = clip.stills.find(([at]) => pointed?.track.some(([seen]) => seen === at)) ?? clip.stills[0];
    still.src = picture;
    drawBox(pointed && boxAt(pointed, time));
  }

  function run(on) {
    source?.run((playing = on));
    button.textContent = on ? "❚❚" : "▶";
    clearInterval(timer);
    if (on) timer = setInterval(tick, 15, 0.015);
  }

  function tick(seconds) {
    source.advance(seconds);
    slider.value = source.progress;
    if (source.progress >= 1) run(false);
    draw();
  }

  function stop() {
    run(false);
    source?.close();
    source = null;
    slider.hidden = true;
    label.textContent = "";
    draw();
  }

  function fail() {
    stop();
    plays = false;
    if (clip.strip.length) return toggle();
    plays = true;
    warn("The video has moved, or this browser can't play it. After a move, run `vidgraph review` on this folder.");
  }

  function toggle() {
    if (button.hidden) return;
    if (!source) {
      stopPlaying();
      stopPlaying = stop;
      source = plays ? videoSource(clip, still, fail) : stripSource(clip, still);
      label.textContent = source.label;
      slider.hidden = false;
    } else if (!playing && source.progress >= 0.999) source.progress = 0;
    run(!playing);
    tick(0);
  }

  // With `rewind`, a paused clip goes to a frame that has the object.
  function point(object, rewind) {
    pointed = object;
    if (rewind && source && !playing && object && !boxAt(object, source.time)) stop();
    draw();
  }

  slider.oninput = () => { source.progress = Number(slider.value); tick(0); };
  return { screen, toggle, point };
}

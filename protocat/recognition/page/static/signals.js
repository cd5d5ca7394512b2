// The tracked mouth and the sound level, with a warning as soon as either is missing.

import { byId, say } from "./dom.js";
import { onChange, state } from "./state.js";

// Counts of frames, of which there are 25 a second.
const FACE_LOST_AFTER = 6;
const PICTURE_LOST_AFTER = 50;
const SILENT_AFTER = 25;
const CLIPPING_LASTS = 40;
const CLIPPED_SHARE = 0.02;
const SILENCE = 2; // of 32767; a live microphone in a quiet room gives more
const QUIETEST_SHOWN = -65; // dB

let level, silent, sinceClipping, faceless, pictureless, skippedShare;

export function resetSignals() {
  level = silent = faceless = pictureless = skippedShare = 0;
  sinceClipping = CLIPPING_LASTS;
  say("sound-status");
}
resetSignals();

export function showSound(samples) {
  let power = 0;
  let peak = 0;
  let clipped = 0;
  for (const sample of samples) {
    power += sample ** 2 / samples.length;
    peak = Math.max(peak, Math.abs(sample));
    clipped += Math.abs(sample) === 32767;
  }
  level = Math.max(1 - (10 * Math.log10(power / 32768 ** 2)) / QUIETEST_SHOWN, level - 0.04, 0);
  byId("monitor").style.setProperty("--level", level.toFixed(2));
  byId("level").ariaValueNow = Math.round(100 * level);

  silent = peak > SILENCE ? 0 : silent + 1;
  sinceClipping = clipped > CLIPPED_SHARE * samples.length ? 0 : sinceClipping + 1;
  if (silent > SILENT_AFTER) say("sound-status", "bad", "The microphone is silent. Is it muted?");
  else if (sinceClipping < CLIPPING_LASTS) say("sound-status", "warn", "Too loud: move back.");
  else if (!silent) say("sound-status", "good", "Microphone is on");
}

export function showFrame({ mouth, skipped }) {
  if (state.devices !== "camera") return;
  pictureless = skipped ? pictureless + 1 : 0;
  skippedShare += 0.01 * (skipped - skippedShare);
  if (skippedShare > 0.5) say("speed-status", "warn", "The computer is busy: skipping pictures.");
  else if (skippedShare < 0.2) say("speed-status");

  if (mouth) {
    faceless = 0;
    draw(mouth);
    say("face-status", "good", "Following your mouth");
  } else if (pictureless > PICTURE_LOST_AFTER) {
    showNoMouth("bad", "No picture is getting through.");
  } else if (!skipped && ++faceless > FACE_LOST_AFTER) {
    showNoMouth("bad", "Cannot see your mouth. Face the camera, in good light.");
  }
}

function showNoMouth(...status) {
  byId("mouth").setAttribute("visibility", "hidden");
  say("face-status", ...status);
}

function draw({ x, y, side, roll }) {
  const { videoWidth: width, videoHeight: height } = byId("camera");
  const [across, down] = [side * width * 0.8, side * width * 0.5]; // the lips, within the crop
  const transform = `translate(${x * width} ${y * height}) rotate(${(roll * 180) / Math.PI})`;
  const box = {
    x: -across / 2,
    y: -down / 2,
    width: across,
    height: down,
    rx: down / 4,
    transform,
    visibility: "visible",
  };
  byId("overlay").setAttribute("viewBox", `0 0 ${width} ${height}`);
  for (const [name, value] of Object.entries(box)) byId("mouth").setAttribute(name, value);
}

onChange(() => {
  if (state.streaming && state.devices === "camera") return;
  say("speed-status");
  if (state.streaming) showNoMouth();
  else showNoMouth("warn", "Waiting for the server…");
});

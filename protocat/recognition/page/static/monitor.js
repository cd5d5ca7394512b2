// Turning the camera and microphone on and off, and choosing among them.

import { Capture } from "./capture.js";
import { byId, element, say, sentence, write } from "./dom.js";
import { resetSignals, showFrame, showSound } from "./signals.js";
import { onChange, state, update } from "./state.js";
import { connect, disconnect, send } from "./stream.js";

const chosen = {}; // the ids of the devices that the user picked
let capture = null;
let isOpening = false;

async function turnOn(camera) {
  if (isOpening) return;
  isOpening = true;
  turnOff();
  say("device-message", "good", "If your browser asks for permission, choose Allow.");
  try {
    capture = await Capture.open({ camera, ...chosen }, byId("camera"), onFrame);
  } catch (error) {
    chosen.microphoneId = chosen.cameraId = undefined;
    return say("device-message", "bad", advice(error, camera));
  } finally {
    isOpening = false;
  }
  for (const track of capture.media.getTracks()) {
    const device = track.kind === "video" ? "camera" : "microphone";
    track.onended = () => turnOff(`the ${device} was unplugged, or its permission was withdrawn`);
  }
  say("device-message");
  resetSignals();
  update({ devices: camera ? "camera" : "microphone" });
  connect(camera, { frame: showFrame, error: ({ error }) => turnOff(error) });
  if (!byId("work").contains(document.activeElement)) byId(`${state.tab}-tab`).focus();
  listDevices();
}

function turnOff(reason) {
  disconnect(reason);
  capture?.close();
  capture = null;
  update({ devices: "off" });
  if (reason) say("device-message", "bad", sentence(reason));
}

function onFrame(samples, isFresh) {
  showSound(samples);
  if (capture) send(capture, samples, isFresh);
}

function advice(error, camera) {
  const devices = camera ? "camera or microphone" : "microphone";
  const otherwise = camera ? " You can also use the microphone only." : "";
  const causes = {
    NotAllowedError: `Permission to use the ${devices} was refused. Allow it from the icon beside the address bar, or in your system’s privacy settings, and try again.`,
    NotFoundError: `No ${devices} was found. Plug one in, and try again.`,
    NotReadableError: `The ${devices} would not start. Close any other program that uses it, and try again.`,
  };
  if (error.name in causes) return causes[error.name] + otherwise;
  return `The ${devices} would not start (${error.message || error.name}).`;
}

async function listDevices() {
  const devices = await navigator.mediaDevices.enumerateDevices();
  for (const [id, kind] of [
    ["microphones", "audio"],
    ["cameras", "video"],
  ]) {
    const track = capture?.media.getTracks().find((track) => track.kind === kind);
    const found = devices.filter((device) => device.kind === `${kind}input`);
    byId(id).replaceChildren(
      ...found.map((device) => element("option", { value: device.deviceId }, device.label)),
    );
    byId(id).value = track?.getSettings().deviceId;
    byId(id).parentElement.hidden = !track || found.length < 2;
  }
}

/** Whether an activity can begin. If not, the message with this id says what is missing. */
export function isReady(id, needsCamera) {
  if (state.devices === "off" || (needsCamera && state.devices !== "camera")) {
    say(id, "warn", `Turn on the ${needsCamera ? "camera" : "microphone"} first.`);
    byId(
      state.devices !== "off" ? "switch-camera" : needsCamera ? "use-camera" : "use-microphone",
    ).focus();
    return false;
  }
  if (!state.streaming) say(id, "warn", "The server is not ready yet. Try again in a moment.");
  else say(id);
  return state.streaming;
}

onChange(() => {
  byId("monitor").dataset.devices = state.devices;
  byId("monitor").classList.toggle("busy", state.activity !== null);
  write(byId("switch-camera"), state.devices === "camera" ? "Camera off" : "Camera on");
  for (const id of ["switch-camera", "microphones", "cameras"])
    byId(id).disabled = state.activity === "talk";
});

byId("use-camera").onclick = () => turnOn(true);
byId("use-microphone").onclick = () => turnOn(false);
byId("switch-camera").onclick = () => turnOn(state.devices !== "camera");
byId("turn-off").onclick = () => {
  turnOff();
  byId("use-camera").focus();
};
for (const [id, choice] of [
  ["microphones", "microphoneId"],
  ["cameras", "cameraId"],
]) {
  byId(id).onchange = () => {
    chosen[choice] = byId(id).value;
    turnOn(state.devices === "camera");
  };
}
navigator.mediaDevices.ondevicechange = listDevices;

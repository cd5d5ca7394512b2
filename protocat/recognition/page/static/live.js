// Listening and watching, and showing each word as it is said.

import { byId, element, percent, quoted, say, sentence, write } from "./dom.js";
import { isReady } from "./monitor.js";
import { onChange, readsLips, state } from "./state.js";
import { begin, cancel } from "./stream.js";

const NAMES = { audio: "voice", video: "lips", "audio-visual": "voice and lips" };
const MOST_HITS = 50;
const MOST_NAMED = 6;
const SHOWN_BY_MONITOR = /^no (face|sound) |^the sound track is silent/;
const radios = [...document.getElementsByName("modality")];
let preferred = null;
let latest = null;

const modality = () => radios.find((radio) => radio.checked).value;
const isListening = () => state.activity === "listen";
const details = (hit) => `${percent(hit.probability)} by ${NAMES[hit.modality]}`;

function listen() {
  if (!isReady("live-message", modality() !== "audio")) return;
  latest = null;
  begin(
    {
      do: "listen",
      only: modality() === "audio-visual" ? null : modality(),
      sensitivity: byId("sensitivity").valueAsNumber,
    },
    {
      hit: showHit,
      behind: () =>
        say("live-message", "warn", "This computer fell behind, and skipped a moment to catch up."),
      failed: ({ error }) => say("live-message", "bad", `Listening stopped: ${error}.`),
    },
  );
}

function showHit(hit) {
  latest = hit;
  const time = element("time", { className: "quiet" }, new Date().toLocaleTimeString());
  byId("hits").prepend(
    element(
      "li",
      {},
      time,
      element("bdi", {}, hit.word),
      element("span", { className: "quiet" }, details(hit)),
    ),
  );
  byId("hits").children[MOST_HITS]?.remove();
  byId("latest").replaceWith(element("bdi", { id: "latest", className: "new" }, hit.word));
  const notes = hit.notes.filter((note) => !SHOWN_BY_MONITOR.test(note));
  if (notes.length) say("live-message", "warn", notes.map(sentence).join("\n"));
  else say("live-message");
  showStage();
}

function showStage() {
  const { words } = state.model;
  const named = words
    .slice(0, MOST_NAMED)
    .flatMap(({ word }, index) => [index ? ", " : "", quoted(word)]);
  const rest = words.length > MOST_NAMED ? ` and ${words.length - MOST_NAMED} more` : "";
  const isShown = isListening() && latest;
  if (!isShown) write(byId("latest"));
  if (isShown) write(byId("stage-text"), details(latest));
  else if (!words.length) write(byId("stage-text"), "There is nothing to listen for yet.");
  else
    write(
      byId("stage-text"),
      isListening() ? "Listening for " : "Ready to listen for ",
      ...named,
      rest,
    );
  write(
    byId("listen"),
    isListening() ? "Stop listening" : words.length ? "Start listening" : "Teach it a word",
  );
  byId("listen").classList.toggle("primary", !isListening());
}

function showModalities() {
  const offered = state.model.modalities;
  const possible = offered.filter((name) => name === "audio" || state.devices !== "microphone");
  const choices = possible.length ? possible : offered;
  const chosen = [preferred, "audio-visual", "audio", "video"].find((name) =>
    choices.includes(name),
  );
  for (const radio of radios) {
    radio.disabled = !choices.includes(radio.value);
    if (!isListening()) radio.checked = radio.value === chosen;
  }
  const needsTeaching = !readsLips() && state.model.learns_lips;
  const needsCamera = readsLips() && state.devices === "microphone";
  write(
    byId("lips-hint"),
    needsTeaching
      ? "For lips, go to “Teach lips” first."
      : needsCamera
        ? "For lips, turn the camera on."
        : "",
  );
}

onChange(() => {
  showModalities();
  showStage();
  if (isListening() && state.tab !== "live") cancel(); // a take must not pass for a command
});

byId("listen").onclick = () => {
  if (isListening()) cancel();
  else if (state.model.words.length) listen();
  else {
    byId("words-tab").click();
    byId("word").focus();
  }
};
byId("settings").onchange = ({ target }) => {
  if (radios.includes(target)) preferred = target.value;
  if (isListening()) listen();
};

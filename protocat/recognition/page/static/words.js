// Recording takes of a word, playing and deleting them, and showing which are confused.

import { refresh, request } from "./api.js";
import { byId, confirmed, counted, element, percent, quoted, say, sentence, write } from "./dom.js";
import { isReady } from "./monitor.js";
import { onChange, state } from "./state.js";
import { begin, cancel, finish } from "./stream.js";

const ENOUGH_TAKES = 3;
const player = byId("player");
let listed = null;
let playing = null; // its button

function record(word) {
  const silently = byId("silently").checked;
  if (!isReady("words-message", silently || !state.model.modalities.includes("audio"))) return;
  stopPlaying();
  const origin = document.activeElement.id;
  const end = async (...message) => {
    await refresh();
    say("words-message", ...message);
    if (!state.activity) focusOn(origin);
  };
  write(byId("taking-text"), silently ? "Mouth " : "Say ", element("b", {}, quoted(word)), " now");
  begin(
    { do: "take", word, only: silently ? "video" : null },
    {
      saving: () => write(byId("taking-text"), "Saving…"),
      done: ({ notes }) => {
        const remarks = notes.filter((note) => !/^used the \w+ alone$/.test(note));
        end(
          remarks.length ? "warn" : "good",
          "Kept a take of ",
          quoted(word),
          ".",
          ...remarks.map((note) => `\n${sentence(note)}`),
        );
      },
      failed: ({ error }) => end("bad", `Nothing was kept: ${error}.`),
      cancelled: () => end(),
    },
  );
  byId("take-done").focus();
}

const focusOn = (id) => (byId(id) ?? byId("word")).focus();

async function reporting(action) {
  say("words-message");
  await action().catch((error) => say("words-message", "bad", error.message));
}

async function play(take, button) {
  const wasPlaying = playing === button;
  stopPlaying();
  if (wasPlaying) return;
  const recording = await (await request("GET", `takes/${take.id}`)).blob();
  stopPlaying();
  playing = button;
  button.ariaPressed = "true";
  player.hidden = !take.streams.includes("video");
  player.src = URL.createObjectURL(recording);
  await player.play().catch((error) => {
    if (error.name !== "AbortError") throw error;
  });
}

function stopPlaying() {
  if (!playing) return;
  player.pause();
  player.hidden = true;
  URL.revokeObjectURL(player.src);
  playing.ariaPressed = "false";
  playing = null;
}

async function remove(path, nextFocus, ...what) {
  if (!(await confirmed("Delete", "Delete ", ...what, "?"))) return;
  stopPlaying();
  await request("DELETE", path);
  await refresh();
  say("words-message", "good", "Deleted ", ...what, ".");
  focusOn(nextFocus);
}

function button(id, className, ariaLabel, text, action) {
  const made = element("button", { id, className: `small ${className}`, ariaLabel }, text);
  made.onclick = () => reporting(async () => action(made));
  return made;
}

function takeItem(take) {
  const name = `take ${take.number} of ${take.word}`;
  const playButton = button(
    `play-${take.id}`,
    "play",
    `Play ${name}`,
    `Take ${take.number}`,
    (own) => play(take, own),
  );
  const deleteButton = button(`delete-${take.id}`, "plain", `Delete ${name}`, "×", () =>
    remove(`takes/${take.id}`, `add-${take.word}`, `take ${take.number} of `, quoted(take.word)),
  );
  playButton.ariaPressed = "false";
  return element(
    "li",
    { className: take.finding ? "take warn" : "take" },
    playButton,
    deleteButton,
  );
}

function findingLine({ number, finding: { sounds_like: other, probability } }) {
  const fault =
    other === null
      ? ["is unlike the others."]
      : ["sounds like ", quoted(other), ` (${percent(probability)}).`];
  return element(
    "p",
    { className: "status warn" },
    element("span", {}, `Take ${number} `, ...fault),
  );
}

function wordItem({ word, takes }) {
  const lacking = ENOUGH_TAKES - takes.length;
  const count =
    counted(takes.length, "take") + (lacking > 0 ? ` · ${lacking} more would help` : "");
  const title = element(
    "div",
    { className: "title" },
    element("h3", { dir: "auto" }, word),
    element("span", { className: "quiet" }, count),
  );
  const add = button(`add-${word}`, "add", `Add a take of ${word}`, "Add a take", () =>
    record(word),
  );
  const forget = button(`forget-${word}`, "plain", `Delete all of ${word}`, "Delete", () =>
    remove(
      `words?${new URLSearchParams({ word })}`,
      "word",
      quoted(word),
      ` and its ${counted(takes.length, "take")}`,
    ),
  );
  return element(
    "li",
    { className: "word" },
    element("div", { className: "row" }, title, forget),
    element("ul", { className: "takes row" }, ...takes.map(takeItem), element("li", {}, add)),
    ...takes.filter((take) => take.finding).map(findingLine),
  );
}

function showConfusions(words) {
  const confused = words.flatMap(({ takes }) => takes).filter((take) => take.finding?.sounds_like);
  const pairs = new Map(
    confused
      .map((take) => [take.word, take.finding.sounds_like].sort())
      .map((pair) => [pair.join("\n"), pair]),
  );
  const lines = [...pairs.values()].flatMap(([first, second]) => [
    quoted(first),
    " and ",
    quoted(second),
    " get confused.\n",
  ]);
  if (lines.length)
    say(
      "confusions",
      "warn",
      ...lines,
      "Play the marked takes and delete any that is wrong, or choose words that differ more.",
    );
  else if (words.length > 1) say("confusions", "good", "None of your words get confused.");
  else say("confusions");
}

onChange(() => {
  const { words } = state.model;
  const isTaking = state.activity === "take";
  byId("new-take").hidden = isTaking;
  byId("taking").hidden = !isTaking;
  byId("word-list").inert = isTaking;
  byId("silently-label").hidden = !state.model.modalities.includes("video");
  byId("no-words").hidden = words.length > 0;
  if (state.tab !== "words") stopPlaying();
  if (listed === JSON.stringify(words)) return;
  listed = JSON.stringify(words);
  const focused = byId("word-list").contains(document.activeElement) && document.activeElement.id;
  byId("word-list").replaceChildren(...words.map(wordItem));
  showConfusions(words);
  if (focused) focusOn(focused);
});

byId("new-take").onsubmit = (event) => {
  event.preventDefault();
  record(byId("word").value);
};
byId("take-done").onclick = finish;
byId("take-cancel").onclick = cancel;
byId("taking").onkeydown = ({ key }) => key === "Escape" && cancel();
player.onended = player.onerror = stopPlaying;

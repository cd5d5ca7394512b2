// Reading aloud to teach the model one's lips, and watching it learn.

import { refresh, request } from "./api.js";
import { byId, confirmed, say, sentence, write } from "./dom.js";
import { isReady } from "./monitor.js";
import { PROMPTS } from "./prompts.js";
import { onChange, readsLips, state } from "./state.js";
import { begin, cancel, finish } from "./stream.js";

const GOAL = 120; // seconds
const stages = [...document.querySelectorAll("[data-stage]")];
let passage = 0;
let reported = "null"; // the state of learning that the message is about

const clock = (seconds) =>
  `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
const showError = (error) => say("lips-message", "bad", error.message);

function nextPassage() {
  write(byId("prompt"), PROMPTS[passage++ % PROMPTS.length]);
}

function showRecorded({ speech: seconds, full }) {
  const least = state.model.least_speech;
  let next = "That is enough, and more is better.";
  if (full) next = "That is all that fits in one go.";
  else if (seconds < least) next = `It needs at least ${clock(least)}.`;
  else if (seconds < GOAL) next = `Aim for ${clock(GOAL)}.`;
  write(byId("talk-time"), `${clock(seconds)} of speech, with your mouth in view. ${next}`);
  byId("talk-progress").value = seconds / GOAL;
  byId("keep-talk").disabled = seconds < least && !full;
}

function read() {
  if (!isReady("lips-message", true)) return;
  nextPassage();
  showRecorded({ speech: 0 });
  begin(
    { do: "talk" },
    {
      recorded: showRecorded,
      done: () => refresh().then(() => byId("lips-tab").focus()),
      failed: ({ error }) => say("lips-message", "bad", `Nothing was kept: ${error}.`),
      cancelled: () => byId("read").focus(),
    },
  );
  byId("next-prompt").focus();
}

function showLearning(learning) {
  const current = stages.findIndex((label) => label.dataset.stage === learning?.stage);
  stages.forEach((label, index) => {
    label.control.value = index === current ? learning.share : Number(index < current);
  });
  if (reported === JSON.stringify(learning)) return;
  reported = JSON.stringify(learning);
  if (learning?.status === "done")
    say(
      "lips-message",
      "good",
      [learning.text, ...learning.notes.map(sentence), "Try it under “Go live”."].join("\n"),
    );
  else if (learning?.status === "failed") say("lips-message", "bad", sentence(learning.error));
  else if (learning?.status === "cancelled") say("lips-message", "warn", "Learning was stopped.");
  else say("lips-message");
}

onChange(() => {
  const { learning, learns_lips: learns } = state.model;
  const isLearning = learning?.status === "running";
  const view = !learns
    ? "lips-fixed"
    : state.activity === "talk"
      ? "reading"
      : isLearning
        ? "learning"
        : "lips-intro";
  for (const id of ["lips-fixed", "reading", "learning", "lips-intro"])
    byId(id).hidden = id !== view;
  write(
    byId("lips-fixed-title"),
    readsLips() ? "This model reads lips already" : "This model uses sound alone",
  );
  write(
    byId("lips-title"),
    readsLips() ? "It knows your lips, and more talk improves it" : "Teach it to read your lips",
  );
  byId("resume").hidden =
    !state.model.keeps_talk || (readsLips() && learning?.status !== "cancelled");
  showLearning(learning);
});

byId("read").onclick = read;
byId("next-prompt").onclick = nextPassage;
byId("keep-talk").onclick = finish;
byId("discard-talk").onclick = async () =>
  (await confirmed("Discard", "Discard what you have read?")) && cancel();
byId("stop-learning").onclick = () => request("DELETE", "learning").then(refresh, showError);
byId("resume").onclick = () => request("POST", "learning").then(refresh, showError);
addEventListener("beforeunload", (event) => state.activity === "talk" && event.preventDefault());

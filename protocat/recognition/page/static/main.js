// The tabs, and the start.

import { followModel } from "./api.js";
import { byId, write } from "./dom.js";
import { onChange, state, update } from "./state.js";
import "./words.js";
import "./lips.js";
import "./live.js";

const TABS = ["words", "lips", "live"];

onChange(() => {
  write(byId("model-name"), state.model.name);
  document.title = `${state.model.name} · Proto-CAT`;
  const isRecording = ["take", "talk"].includes(state.activity);
  for (const name of TABS) {
    const isShown = name === state.tab;
    byId(name).hidden = !isShown;
    Object.assign(byId(`${name}-tab`), {
      ariaSelected: isShown,
      tabIndex: isShown ? 0 : -1,
      disabled: isRecording && !isShown,
    });
  }
});

TABS.forEach((name, index) => {
  byId(`${name}-tab`).onclick = () => update({ tab: name });
  byId(`${name}-tab`).onkeydown = (event) => {
    const place = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: -1 }[event.key];
    if (place === undefined) return;
    event.preventDefault();
    const tab = byId(`${TABS.at(place % TABS.length)}-tab`);
    tab.click();
    tab.focus();
  };
});

followModel();

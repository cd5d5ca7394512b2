// Requests to the server, and keeping the page in step with the model.

import { byId, say } from "./dom.js";
import { update } from "./state.js";

const POLL_EVERY = 1000; // ms; the command line may change the model too
const LOST = "The connection is lost. Is “protocat serve” still running? This page keeps trying.";
const REFUSED =
  "Open the link that “protocat serve” gave in its terminal. It is new each time the server starts.";

// Not a cookie, which the browser would send to every other port of this machine too.
export const token = () => sessionStorage.getItem("token") ?? "";

function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given === null) return;
  sessionStorage.setItem("token", encodeURIComponent(given));
  history.replaceState(null, "", location.pathname);
}

export async function request(method, path) {
  const headers = { Authorization: `Bearer ${token()}` };
  const response = await fetch(`api/${path}`, { method, headers }).catch(() => {
    throw new Error(LOST);
  });
  if (response.ok) return response;
  if (response.status === 401) throw new Error(REFUSED);
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw new Error(error);
}

let asked = 0;
let answered = 0;

export async function refresh() {
  const turn = ++asked;
  try {
    const model = await (await request("GET", "model")).json();
    if (turn < answered) return;
    answered = turn;
    say("connection");
    byId("main").hidden = false;
    update({ model });
  } catch (error) {
    say("connection", "bad", error.message);
  }
}

export async function followModel() {
  takeToken();
  addEventListener("hashchange", takeToken);
  for (;;) {
    await refresh();
    await new Promise((resolve) => setTimeout(resolve, POLL_EVERY));
  }
}

// The WebSocket that carries frames to the server, and the one activity that uses them.

import { token } from "./api.js";
import { state, update } from "./state.js";

const RETRY_AFTER = 1000; // ms
const PICTURE_BACKLOG = 2 ** 19; // unsent bytes, from which pictures are left out
const LONGEST_BACKLOG = 2 ** 21; // and from which the sound is too

let socket = null;
let retry = null;
let activity = null;
let lastId = 0;

/** Connects again by itself, until `disconnect`. `on` has a handler for "frame" and "error". */
export function connect(camera, on) {
  const address = `ws://${location.host}/api/stream?camera=${camera}`;
  socket = new WebSocket(address, ["protocat", token()]);
  socket.onmessage = ({ data }) => {
    const event = JSON.parse(data);
    if (event.type === "ready") update({ streaming: true });
    else if ("id" in event) report(event);
    else on[event.type](event);
  };
  socket.onclose = () => {
    interrupt({ type: "failed", error: "the connection to the server was lost" });
    retry = setTimeout(connect, RETRY_AFTER, camera, on);
  };
}

export function disconnect(reason) {
  clearTimeout(retry);
  if (socket) Object.assign(socket, { onmessage: null, onclose: null }).close();
  socket = null;
  interrupt(reason ? { type: "failed", error: reason } : { type: "cancelled" });
}

function interrupt(event) {
  if (activity) report({ ...event, id: activity.id });
  update({ streaming: false });
}

export function send(capture, samples, isFresh) {
  if (!state.streaming || socket.bufferedAmount > LONGEST_BACKLOG) return;
  socket.send(capture.frame(samples, isFresh && socket.bufferedAmount < PICTURE_BACKLOG));
}

/** `on` has a handler for each type of event that matters. It replaces any other activity. */
export function begin(command, on) {
  activity = { id: ++lastId, on };
  socket.send(JSON.stringify({ ...command, id: lastId }));
  update({ activity: command.do });
}

export const finish = () => activity && socket.send(JSON.stringify({ do: "finish" }));
export const cancel = () => activity && socket.send(JSON.stringify({ do: "cancel" }));

function report(event) {
  if (event.id !== activity?.id) return;
  const handler = activity.on[event.type];
  if (["done", "failed", "cancelled"].includes(event.type)) {
    activity = null;
    update({ activity: null });
  }
  handler?.(event);
}

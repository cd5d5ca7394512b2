// What several parts of the page need to know.

export const state = {
  model: null, // as GET /api/model gives it
  devices: "off", // or "microphone", or "camera", which includes the microphone
  streaming: false, // whether the server is ready for their frames
  activity: null, // or "take", "talk" or "listen"
  tab: "words",
};

const renderers = [];

export const onChange = (render) => renderers.push(render);

export function update(changes) {
  Object.assign(state, changes);
  if (state.model) renderers.forEach((render) => render());
}

export const readsLips = () => state.model.modalities.some((name) => name !== "audio");

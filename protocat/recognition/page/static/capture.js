// The camera and microphone, as the frames that the server takes.

const SHORTER_SIDE = 360; // pixels; the mouth of someone at a desk then about fills its crop
const LONGER_SIDE = 960;
const LATE = 0.2; // seconds, after which the picture no longer belongs with a frame's sound
const START_WAIT = 15000; // ms
// These are made for calls. They swallow quiet speech, and make takes unlike recorded files.
const UNTOUCHED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };

export class Capture {
  canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });

  /** `onFrame` gets 40 ms of samples, and whether they are fresh enough to be given a picture. */
  static async open({ camera, microphoneId, cameraId }, video, onFrame) {
    const exactly = (id) => id && { exact: id };
    const media = await navigator.mediaDevices.getUserMedia({
      audio: { ...UNTOUCHED, deviceId: exactly(microphoneId) },
      video: camera && {
        width: 640,
        height: 480,
        frameRate: 30,
        facingMode: "user",
        deviceId: exactly(cameraId),
      },
    });
    const capture = Object.assign(new Capture(), { media, video, context: new AudioContext() });
    try {
      await capture.start(onFrame);
    } catch (error) {
      capture.close();
      throw error;
    }
    return capture;
  }

  async start(onFrame) {
    const { context, media, video } = this;
    await context.audioWorklet.addModule("sound-worklet.js");
    const mono = { channelCount: 1, channelCountMode: "explicit" };
    this.worklet = new AudioWorkletNode(context, "frames", mono);
    this.worklet.port.onmessage = ({ data }) =>
      onFrame(data.samples, context.currentTime - data.time < LATE);
    this.source = context.createMediaStreamSource(media);
    this.source.connect(this.worklet).connect(context.destination); // it passes on only silence
    await Promise.race([
      context.resume(),
      new Promise((resolve) => setTimeout(resolve, START_WAIT)),
    ]);
    if (context.state !== "running")
      throw new Error("this browser needs a loudspeaker or headphones to handle sound");
    if (media.getVideoTracks().length) {
      video.srcObject = media;
      await video.play();
    }
  }

  close() {
    if (this.worklet) this.worklet.port.onmessage = null;
    this.media.getTracks().forEach((track) => track.stop());
    this.video.srcObject = null;
    this.context.close();
  }

  /** The width and height, the samples, and then a grey byte for each pixel. */
  frame(samples, withPicture) {
    const { width = 0, height = 0, data } = (withPicture && this.picture()) || {};
    const start = 4 + samples.byteLength;
    const bytes = new Uint8Array(start + width * height);
    const numbers = new Int16Array(bytes.buffer, 0, start / 2);
    numbers.set([width, height]);
    numbers.set(samples, 2);
    for (let to = start, from = 0; to < bytes.length; to++, from += 4) {
      bytes[to] = (77 * data[from] + 150 * data[from + 1] + 29 * data[from + 2]) >> 8;
    }
    return bytes;
  }

  picture() {
    const sides = [this.video.videoWidth, this.video.videoHeight];
    if (!sides[0]) return null;
    const zoom = Math.min(SHORTER_SIDE / Math.min(...sides), LONGER_SIDE / Math.max(...sides), 1);
    const [width, height] = sides.map((side) => Math.round(side * zoom));
    const { canvas } = this.canvas;
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    this.canvas.drawImage(this.video, 0, 0, width, height);
    return this.canvas.getImageData(0, 0, width, height);
  }
}

// Cuts the microphone's sound into frames of 40 ms. Unlike a timer, it runs on in a hidden tab.

registerProcessor(
  "frames",
  class extends AudioWorkletProcessor {
    samples = new Int16Array(Math.round(sampleRate / 25));
    filled = 0;

    process([[channel = new Float32Array(128)]]) {
      for (const sample of channel) {
        this.samples[this.filled++] = 32767 * Math.max(-1, Math.min(sample, 1));
        if (this.filled === this.samples.length) {
          this.port.postMessage({ samples: this.samples, time: currentTime });
          this.filled = 0;
        }
      }
      return true;
    }
  },
);

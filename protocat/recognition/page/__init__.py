"""`protocat serve`: a local page for the camera and microphone, and its HTTP API."""

"""From a recording to mouth crops at 25 frames a second and sound at 16 kHz."""

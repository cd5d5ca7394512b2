"""`protocat doctor`: what the settings need, and how much time and disk the run will take."""

"""Scoring a method on episodes, and the figures that are reported from those scores."""

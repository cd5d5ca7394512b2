"""Tables, figures and the report. Everything here reads finished runs, and needs no torch."""

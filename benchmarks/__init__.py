"""Each stage against the straightforward way of doing it, side by side. Run `make bench`."""

"""Timings of fusewise beside plain baselines. docs/speed.md has the method and the current figures."""

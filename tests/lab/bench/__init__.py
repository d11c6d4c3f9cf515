"""Measures the figures of docs/performance.md, each beside its target."""

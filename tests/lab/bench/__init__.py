"""Measures the figures of docs/contributing/performance.md, each beside its target."""

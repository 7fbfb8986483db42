"""Helpers for tests that go through build/ipusim."""

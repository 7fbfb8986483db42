"""Helpers for tests that run whole models."""

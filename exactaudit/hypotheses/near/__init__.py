"""Extends any class to the labelings that differ from one of its hypotheses on a few points, the *exceptions*."""

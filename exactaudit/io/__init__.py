"""Instances from files, tables and arrays, and files written whole."""

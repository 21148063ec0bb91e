"""The bundled instances, installed as data."""

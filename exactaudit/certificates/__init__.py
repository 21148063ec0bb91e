"""Certificates: a writer, and a checker that imports none of the search. docs/certificates.md gives the format."""

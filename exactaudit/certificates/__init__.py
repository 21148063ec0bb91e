"""Writing certificates, and handing them to the verifier. docs/certificates.md gives the format."""

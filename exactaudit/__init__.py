"""Exact query complexity and manipulation-proof audits for active fairness auditing.

`__init__.pyi` lists the public names. Each is imported on first use, which keeps the command line quick to start.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

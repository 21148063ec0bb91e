"""Any class, grown to the labelings that differ from one of its hypotheses on a few points: its *exceptions*."""

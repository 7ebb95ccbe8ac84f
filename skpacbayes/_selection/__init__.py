"""Model selection by the bound.

The *plan* lists the grid's candidates before any row is seen. The *search* fits a pipeline's
leading steps on the prior rows, *screens* candidates inside those rows where it can, fixes what
each remaining one pays, and trains them in *batches* that share work. A *trial* is how one ended.
Only the contract of `_core._contract` is used, so nothing here knows which estimator it holds.
"""

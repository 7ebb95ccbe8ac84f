"""The one way from rows to a certificate. Start at `run` in `_run`.

A *candidate* is an estimator with any steps in front of it; a plain fit has one. `_split` cuts the
rows, in memory or streamed. `_search` shares δ among the candidates and trains them in `_batches`,
on the samples that `_inputs` makes by fitting their `_steps` on the prior rows. A *trial* is how
one candidate ended. Nothing here knows which estimator it holds, only its `Method`.
"""

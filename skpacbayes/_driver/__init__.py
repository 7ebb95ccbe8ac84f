"""The one way from rows to a certificate. Start at `run` in `_run`.

A *candidate* is an estimator with any steps in front of it; a plain fit has one. `_split` cuts the
rows, in memory or streamed. `_search` shares δ among the candidates and trains them in `_batches`,
on the samples that `_steps` makes by fitting their steps on the prior rows. A *trial* is how one
candidate ended. `_uncertified` trains on all the rows, where no certificate is wanted. Nothing here
knows which estimator it holds, only its `Method`.
"""

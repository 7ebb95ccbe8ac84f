"""Other libraries' models, which we know only by their answers.

`_training` fits a clone on the prior rows, and `_trained` is the result as a `Fitted`.
`_aiming` makes that clone follow a cost.
`_hold_out` and `_thresholding` are the two methods built on it.
`_inspection` probes a model for what would void its certificate.
"""

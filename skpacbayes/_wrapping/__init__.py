"""Other libraries' models, which we know only by their answers.

`_hold_out` fits a clone on the prior rows, and `_trained` is the result as a `Fitted`.
`_aiming` makes that clone follow a cost.
`_thresholding` adds a threshold to it, and `_intervals` a regressor's intervals, which are as wide
as `_error_scale` says.
`_answers` runs a trained model, and `_given` reads answers that came without one.
`_inspection` probes a model for what would void its certificate.
"""

"""Other libraries' models, which we know only by their answers.

`_training` fits a clone on the prior rows, and `_trained` is the result as a `Fitted`.
`_inspection` probes a model for what would void its certificate, and `_memory` looks in it for
signs of the rows that it was trained on.
"""

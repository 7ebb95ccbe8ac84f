"""The model for raw tables: an encoder, and a stack of four members.

A table is taken apart into `Column` objects (`_frames`). Each gets a *reading* (`_readings`),
which says how its cells spell numbers or dates (`_cells`, `_dates`), and *parts* (`_parts`), which
turn what was read into features. `_encoder` joins those.

A *member* is a module with two functions. ``train`` gives a plain record and the member's scores
on held-out rows, and ``scores`` evaluates a record on new rows. `_stack` blends the members.

This package imports pandas, so import it when it is first needed.
"""

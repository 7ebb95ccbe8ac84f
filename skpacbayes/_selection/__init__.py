"""The selector: `_grid` expands grids into the driver's candidates, and `_results` tabulates them.

`_pairwise` belongs to the driver's steps, and stays here because stored models name its path.
"""

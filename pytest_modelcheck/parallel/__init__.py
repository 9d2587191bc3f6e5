"""Where fits run: in this process, in workers, or on Dask."""

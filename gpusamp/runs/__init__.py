"""Work that outlasts a process, a device or a machine: samples and experiments alike.

A run is a list of `Tasks`. The `Dealer` hands those that a `Record` lacks to the devices of this machine or
of a Dask cluster, and their results go into that record: a Zarr store for samples, a journal for experiments.
"""

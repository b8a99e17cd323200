"""The block-coupling proof of rapid mixing for k-heights, after Felsner, Heldt, Roch and Winkler."""

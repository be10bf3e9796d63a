"""Files of named arrays: MATLAB, NumPy and HDF5."""

"""The compiled search. Raw pointers stay in here, behind functions that take arrays."""

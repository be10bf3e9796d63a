"""The library's speed on measured and simulated echoes, against NumPy and FAISS."""

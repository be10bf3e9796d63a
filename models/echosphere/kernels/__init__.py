"""Kernel functions and the compiled loops behind them."""

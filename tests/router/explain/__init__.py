"""`why` and `backtest`."""

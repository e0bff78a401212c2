"""Times the console's pages, `why` and a backtest on a large ledger."""

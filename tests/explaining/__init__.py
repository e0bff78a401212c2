"""`why`, `backtest`, reloading, the funnel, metrics and the audit export."""

"""`signalbox serve`: the router and the workers in one process, and what runs beside them."""

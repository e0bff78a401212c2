"""`signalbox ask`: one ticket, worked on by this process and approved in this terminal."""

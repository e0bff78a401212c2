"""`signalbox demo`, and the stand-ins for GitHub and a model that let it run offline."""

"""`signalbox demo`, and the fake GitHub and scripted model that let it run offline."""

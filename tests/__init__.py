import gc

gc.set_threshold(20_000)  # as the command does, and before the imports, which would spend a fifth of their time on it

import time


def until(condition, what="the condition", seconds=60, every=0.05):
    """Returns the first true value of `condition`."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, f"gave up waiting for {what() if callable(what) else what}"
        time.sleep(every)
    return value

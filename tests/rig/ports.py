import socket


def free_port():
    """For a program that cannot be handed a socket."""
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        return spare.getsockname()[1]

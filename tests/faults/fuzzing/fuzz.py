"""Fuzzes one property with atheris: python -m tests.faults.fuzzing.fuzz NAME [libFuzzer's options]."""

import sys
from tempfile import NamedTemporaryFile

import atheris

CAPS = ["-max_total_time=60", "-timeout=5", "-rss_limit_mb=1024", "-max_len=400", "-len_control=0"]


def main(name, *options):
    with atheris.instrument_imports(include=["rules", "router", "adapters.text", "worker.evidence"]):
        from tests.faults.fuzzing.properties import PIECES, PROPERTIES
    with NamedTemporaryFile("w") as words:
        words.writelines('"{}"\n'.format("".join(f"\\x{byte:02x}" for byte in each.encode())) for each in PIECES[name])
        words.flush()
        arguments = [name, *CAPS, f"-dict={words.name}", *options]
        atheris.Setup(arguments, lambda data: PROPERTIES[name](data.decode(errors="ignore")))
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Programs that join a loopback port to a Unix socket, in whichever language an image happens to have."""

import shlex
from collections.abc import Iterable, Sequence

from worker.files import WORKSPACE

READY = "listening on"  # socat's own words
GAVE_UP = "no bridge"

_PYTHON = f"""
import asyncio, sys
async def pour(reader, writer):
    try:
        while True:
            chunk = await reader.read(65536)
            if not chunk:
                return writer.write_eof()
            writer.write(chunk)
            await writer.drain()
    except OSError:
        writer.close()
async def join(reader, writer):
    try:
        far_reader, far_writer = await asyncio.open_unix_connection(sys.argv[2])
        sending = asyncio.ensure_future(pour(reader, far_writer))
        await pour(far_reader, writer)
        sending.cancel()
        far_writer.close()
    finally:
        writer.close()
async def main():
    server = await asyncio.start_server(join, "127.0.0.1", int(sys.argv[1]), backlog=1024)
    print("{READY}", flush=True)
    await server.serve_forever()
asyncio.run(main())
"""

_NODE = f"""
const net = require("net"), [port, path] = process.argv.slice(1);
net.createServer({{allowHalfOpen: true}}, near => {{
  const far = net.connect(path);
  near.on("error", () => far.destroy()).pipe(far).on("error", () => near.end()).pipe(near);
  far.on("close", () => near.resume());
}}).listen(+port, "127.0.0.1", () => console.log("{READY}"));
"""

# Only modules of perl-base, which even the slimmest Debian and Ubuntu images have.
_PERL = f"""
use IO::Socket::INET; use IO::Socket::UNIX;
$| = 1; $SIG{{CHLD}} = "IGNORE";
sub pour {{ my ($from, $to) = @_; print $to $chunk while sysread $from, $chunk, 65536; shutdown $to, 1 }}
$server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$ARGV[0]", Listen => 1024, ReuseAddr => 1) or die $!;
print "{READY}\\n";
while (1) {{
  my $near = $server->accept or next;
  next if fork // 1;
  my $far = IO::Socket::UNIX->new(Peer => $ARGV[1]) or exit;
  my $sender = fork // exit;
  if ($sender) {{ pour($far, $near); kill 9, $sender }} else {{ pour($near, $far) }}
  exit;
}}
"""

# $1 is the port, and $2 the socket. Busybox's nc is of no use: it cannot open a Unix socket.
PROGRAMS = {
    "python3": f'python3 -I -S -c {shlex.quote(_PYTHON)} "$1" "$2"',
    "perl": f'perl -e {shlex.quote(_PERL)} "$1" "$2"',
    "node": f'node -e {shlex.quote(_NODE)} "$1" "$2"',
    "socat": 'socat -d -d -t 600 "TCP4-LISTEN:$1,bind=127.0.0.1,reuseaddr,fork,backlog=1024" "UNIX-CONNECT:$2"',
}


def socket_name(port: int) -> str:
    return f"{port}.sock"


def bridging(ports: Sequence[int], programs: Iterable[str]) -> str:
    """A shell command that says READY once for each port, and ends as soon as one of them is not served."""
    attempts = "".join(f"{program}\n" for program in programs)
    starts = "".join(f"bridge {port} {WORKSPACE}/{socket_name(port)} &\n" for port in ports)
    return f"bridge() {{\n{attempts}echo {GAVE_UP}; kill $$\n}}\n{starts}wait"

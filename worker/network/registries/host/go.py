"""The module proxies of the host's Go."""

import json
import os
import re

from worker.network.registries.host.client import Client, ask_if_working, at, from_netrc, is_web, public_site
from worker.network.registries.upstream import Trust, Upstream

_NAMES = ("GOPROXY", "GOSUMDB", "GONOSUMDB", "GONOPROXY")


def read() -> Client:
    printed = ask_if_working("go", "env", "-json", *_NAMES, GOTOOLCHAIN="local")
    private = dict.fromkeys(("GONOSUMDB", "GONOPROXY"), os.environ.get("GOPRIVATE", ""))
    settings = (
        json.loads(printed) if printed else private | {key: os.environ[key] for key in _NAMES if key in os.environ}
    )
    site = public_site("pkg:golang/example.org/a@v1.0.0")
    like, public = Upstream("go", "", trust=Trust(), advice="check the host's GOPROXY and .netrc"), f"https://{site}/"
    urls = re.split(r"[,|]", settings.get("GOPROXY") or public)
    proxies = [at(url, like, from_netrc(url)) for url in urls if is_web(url)]
    # Written as "name", "name+key" or "name+key url". The public one is the proxy's neighbour.
    database = (settings.get("GOSUMDB") or f"sum.{site.partition('.')[2]}").split()[-1].partition("+")[0]
    checksums = () if database == "off" else (at(database if is_web(database) else f"https://{database}", like),)
    env = {name: settings[name] for name in _NAMES[1:] if settings.get(name)}
    return Client(proxies[0] if proxies else None, tuple(proxies[1:]), public, checksums, env)

"""What is listed, and which addresses are refused. Nothing here opens a connection."""

import asyncio
from ipaddress import ip_address
from pathlib import Path

import pytest

from adapters.hostnames import Target
from signalbox.config.model import parse_config
from signalbox.errors import Problem
from worker.network.allowlist import Allowlist, Denied
from worker.settings import WebSettings

PUBLIC = "93.184.215.14"
INSIDE = [
    *("127.0.0.1", "127.1", "2130706433", "0x7f.0.0.1", "0177.0.0.1", "127.0.0.1.", "\uff11\uff12\uff17.0.0.1", "0"),
    *("10.1.2.3", "172.16.0.1", "192.168.0.1", "169.254.1.1", "100.64.0.1", "192.0.0.192", "168.63.129.16"),
    *("224.0.0.1", "255.255.255.255", "198.18.0.1", "[::]", "[::1]", "[fe80::1]", "[fd00::1]", "[fec0::1]"),
    *("[ff0e::1]", "[::ffff:10.0.0.1]", "[::ffff:7f00:1]", "[::10.0.0.1]", "[64:ff9b::a00:1]", "[64:ff9b:1::1]"),
    *("[2002:a00:1::]", "[2001::1]"),
]


def admit(authority, *egress, any_public=False, **settings):
    allowlist = Allowlist(WebSettings(egress=egress, **settings))
    return list(map(str, asyncio.run(allowlist.admit(Target.parse(authority, 443), any_public=any_public))))


@pytest.mark.parametrize(
    ("entry", "authority", "is_listed"),
    [
        ("example.org", "EXAMPLE.org.", True),
        ("example.org", "example.org:80", True),
        ("example.org", "example.org:22", False),
        ("example.org", "www.example.org", False),
        ("example.org", "example.org.other.test", False),
        ("example.org:8443", "example.org:8443", True),
        ("example.org:8443", "example.org", False),
        ("*.example.org", "a.b.example.org", True),
        ("*.example.org", "example.org", False),
        ("*.example.org", "notexample.org", False),
        ("bücher.example", "xn--bcher-kva.example", True),
        ("[2001:DB8:0::1]:81", "[2001:db8::1]:81", True),
        ("10.0.0.1", "[::ffff:10.0.0.1]", True),
    ],
)
def test_an_entry_covers_exactly_its_hosts_and_ports(entry, authority, is_listed):
    assert Allowlist(WebSettings(egress=[entry])).lists(Target.parse(authority, 443)) is is_listed


@pytest.mark.parametrize(
    "entry", ["*", "*.org", "https://example.org", "example.org/simple", "a.*.org", "a.org:0", "", "010.0.0.1", "::1"]
)
@pytest.mark.parametrize("table", ["[web]", '[repos."acme/api"]'])
def test_a_doubtful_entry_stops_the_config_from_loading(table, entry):
    with pytest.raises(Problem, match=r"egress\[0\]: .*(write|wildcard)"):
        parse_config(f'{table}\negress = ["{entry}"]'.encode(), Path("signalbox.toml"))


@pytest.mark.parametrize("inside", INSIDE)
def test_an_inside_address_is_refused_however_it_is_spelt_or_reached(inside, names):
    names["listed.test"] = names["any.test"] = [Target.parse(inside, 443).host]
    for authority in (inside, "listed.test", "any.test"):
        with pytest.raises(Denied, match="private, loopback or link-local"):
            admit(authority, "listed.test", any_public=True)


@pytest.mark.parametrize("outside", [PUBLIC, "[2606:2800:21f::1]", f"[::ffff:{PUBLIC}]", f"[64:ff9b::{PUBLIC}]"])
def test_a_public_address_is_open_only_on_request_and_on_web_ports(outside):
    assert [ip_address(each) for each in admit(outside, any_public=True)]
    for authority, any_public in ((outside, False), (f"{outside}:25", True)):
        with pytest.raises(Denied, match="not on the egress allowlist"):
            admit(authority, any_public=any_public)


def test_only_the_allowed_addresses_of_a_name_are_tried(names):
    names["mixed.test"] = ["10.0.0.1", PUBLIC]
    assert admit("mixed.test", "mixed.test") == [PUBLIC]
    assert admit("mixed.test", "mixed.test", "10.0.0.1:81") == [PUBLIC]
    assert admit("mixed.test", "mixed.test", "10.0.0.1") == ["10.0.0.1", PUBLIC]


def test_an_internal_network_is_open_only_to_listed_names(names):
    names["mirror.test"] = names["other.test"] = ["10.0.0.1"]
    inside = {"internal_networks": ["10.0.0.0/8"], "any_public": True}
    assert admit("mirror.test", "mirror.test", **inside) == ["10.0.0.1"]
    for authority in ("other.test", "10.0.0.1"):
        with pytest.raises(Denied):
            admit(authority, "mirror.test", **inside)


def test_an_unlisted_name_is_not_even_looked_up(names):
    with pytest.raises(Denied):
        admit("words-to-smuggle.test", "example.org")
    assert names.asked == []

"""The proxy on its socket, between plain clients and real servers."""

import ssl

import pytest
from structlog.testing import capture_logs

from adapters.hostnames import Target
from tests.support.fakes.sites import dead_port
from tests.support.harnesses.proxy import MB, get, rest_of
from tests.support.rig.waiting import until


def test_a_request_goes_to_the_host_in_its_url_after_one_look_up(proxy, site, unlisted, names):
    listed = f"index.test:{site.port}"
    headers = (f"Host: {unlisted.authority}", "X-Forwarded-Host: other.test", "Proxy-Authorization: x", "Accept: a/b")
    assert proxy(listed).ask(get(f"http://{listed}?q=1", *headers)).endswith("\r\n\r\nwelcome")
    ((path, heard, _),) = site.requests
    assert (path, dict(heard)) == ("/?q=1", {"Host": listed, "Accept": "a/b", "Connection": "close"})
    assert (names.asked, unlisted.connections) == (["index.test"], 0)


def test_a_connection_carries_one_request(proxy, site, unlisted):
    answer = proxy(site.authority).ask(get(site.url) + get(unlisted.url) + get(f"{site.url}/second"))
    assert answer.count("HTTP/1.1") == 1 and "Connection: close" in answer
    assert (len(site.requests), unlisted.connections) == (1, 0)


def test_a_body_is_passed_on_and_has_one_length(proxy, site):
    running, post = proxy(site.authority), f"POST {site.url} HTTP/1.1\r\nHost: x\r\n"
    answer = running.ask(f"{post}Expect: 100-continue\r\nContent-Length: 300000\r\n\r\n{'a' * 300_000}")
    assert answer.startswith("HTTP/1.1 100") and answer.endswith("welcome") and len(site.requests[0][2]) == 300_000
    running.ask(f"{post}Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n")
    assert "Content-Length" not in site.requests[1][1]


def test_a_refusal_is_explained_and_logged(proxy, site, unlisted):
    running, why = proxy(site.authority), f"{unlisted.authority} is not on the egress allowlist"
    with capture_logs() as logs:
        for request in (get(unlisted.url), f"CONNECT {unlisted.authority} HTTP/1.1\r\nHost: {site.authority}\r\n\r\n"):
            assert running.ask(request).startswith(f"HTTP/1.1 403 Signalbox: {why}\r\n")
    assert [(each["event"], each["turn"], each["why"]) for each in logs] == [("egress.refused", "T-1.1", why)]
    assert (running.egress.take_news(), unlisted.connections) == ({why: True}, 0)


def test_a_listed_name_does_not_open_an_unlisted_loopback_address(proxy, site):
    listed = f"index.test:{site.port}"
    assert "403" in proxy(listed, internal_networks=[]).ask(get(f"http://{listed}/")) and site.connections == 0


@pytest.mark.parametrize("text", ["\0\1\2\r\n\r\n", get("/"), get("ftp://a.test/"), get("http://[/"), "G" * 200_000])
def test_what_is_not_a_proxy_request_is_turned_away(proxy, site, text):
    running = proxy(site.authority)
    assert running.ask(text).startswith("HTTP/1.1 400")
    assert running.ask(get(site.url)).endswith("welcome")


def test_a_dead_or_broken_server_is_a_bad_gateway(proxy, site):
    site.pages["/"] = lambda handler: handler.wfile.write(b"nonsense\r\n\r\n")
    with dead_port() as dead:
        authority = f"127.0.0.1:{dead.getsockname()[1]}"
        running = proxy(authority, site.authority)
        assert "502" in running.ask(get(f"http://{authority}/")) and "502" in running.ask(get(site.url))
    assert running.egress.take_news() == {f"{authority} could not be reached (Connection refused)": False}


def test_tls_passes_only_under_the_name_that_was_checked(proxy, sites, certificate):
    site, context = sites(certificate), ssl.create_default_context(cafile=certificate)
    listed = f"index.test:{site.port}"
    running = proxy(listed)
    with running.tunnel(listed) as client, context.wrap_socket(client, server_hostname="index.test") as secure:
        secure.sendall(get("/", "Host: index.test", "Connection: close").encode())
        assert rest_of(secure).endswith("welcome")
    context.check_hostname = False
    for name in ("neighbour.test", None):
        with running.tunnel(listed) as client, pytest.raises((ssl.SSLError, ConnectionError)):
            context.wrap_socket(client, server_hostname=name)
        assert "did not ask for that host" in str(running.egress.take_news())
    assert len(site.requests) == 1


def test_plain_http_in_a_tunnel_is_held_to_its_host_too(proxy, site):
    with proxy(site.authority).tunnel(site.authority) as client:
        client.sendall((get("http://neighbour.test/", "Host: neighbour.test") + get("/second")).encode())
        assert rest_of(client).endswith("welcome")
    assert [(path, headers["Host"]) for path, headers, _ in site.requests] == [("/", site.authority)]


def test_a_socket_for_one_server_reaches_no_other(proxy, site, unlisted):
    listed = f"localhost:{site.port}"
    assert proxy(listed, only=Target.parse(listed, 80)).ask(get(f"{unlisted.url}/")).endswith("welcome")
    assert (site.requests[0][1]["Host"], unlisted.connections) == (listed, 0)


def test_downloads_are_capped_across_connections(proxy, site):
    site.serve("/", b"a" * 700_000)
    running = proxy(site.authority, download_mb=1)
    whole, cut, refused = (running.ask(get(site.url)) for _ in range(3))
    assert len(whole) > 700_000 > len(cut) and "download limit of 1 MB" in refused


def test_uploads_are_capped(proxy, site):
    request = f"POST {site.url} HTTP/1.1\r\nHost: x\r\nContent-Length: {2 * MB}\r\n\r\n{'a' * 2 * MB}"
    assert "upload limit of 1 MB" in proxy(site.authority, upload_mb=1).ask(request)
    assert len(until(lambda: site.requests)[0][2]) <= MB


def test_connections_past_the_cap_wait_for_one_to_end(proxy, site):
    running = proxy(site.authority, connections=1)
    with running.tunnel(site.authority) as first, running.connect() as second:
        second.sendall(get(site.url).encode())
        second.settimeout(0.2)
        with pytest.raises(TimeoutError):
            second.recv(1)
        first.close()
        second.settimeout(30)
        assert rest_of(second).endswith("welcome")


@pytest.mark.parametrize("limit", ["idle_seconds", "connection_seconds"])
def test_a_connection_is_ended_in_time(proxy, site, limit):
    with proxy(site.authority, **{limit: 0.1}).connect() as client:
        assert client.recv(1) == b""

"""Reaching the network: an allowlist, and a proxy on the host that keeps to it.

What is allowed       allowlist, addresses, presets, privacy, egress, settings
A sandbox's commands  proxy, relay, tls, wire, company_proxy
The tools             pages and extractor (`fetch`), search (`web_search`), http
"""

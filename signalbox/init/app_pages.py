"""The pages that a browser sees while the GitHub App is created."""

import json
from html import escape

from router.github.manifest import CreatedApp, install_page
from signalbox.init.manifests import Manifest

_STYLE = """
body { font: 17px/1.5 system-ui, sans-serif; max-width: 38em; margin: 4em auto; padding: 0 1em }
button { font: inherit; padding: .5em 1.2em; cursor: pointer }
pre { font-size: 13px; white-space: pre-wrap }
"""


def form_page(action: str, manifest: Manifest) -> str:
    return _page(
        "Create the GitHub App",
        f"""<p>GitHub will ask you to confirm, and lets you change the App's name. If it then sends you to a page that
does not load, copy that page's address into the terminal.</p>
<form method="post" action="{escape(action)}">
<input type="hidden" name="manifest" value="{escape(json.dumps(manifest))}">
<button autofocus>Continue to GitHub</button>
</form>
<h2>What it asks for</h2>
<pre>{escape(json.dumps(manifest, indent=2))}</pre>""",
    )


def created_page(app: CreatedApp) -> str:
    link = f'<a href="{escape(install_page(app.html_url))}">install it on your repositories</a>'
    return _page("The App is created", f"<p>The key of {escape(app.slug)} is saved. Next, {link}.</p>")


def problem_page(message: str) -> str:
    return _page("The App is not set up yet", f"<p>{escape(message[:1].upper() + message[1:])}.</p>")


def _page(title: str, body: str) -> str:
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>Signalbox: {title}</title>
<style>{_STYLE}</style>
<h1>{title}</h1>
{body}
</html>
"""

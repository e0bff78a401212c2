import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from router.slack.mrkdwn import to_markdown
from rules.text.commands import parse_command
from rules.text.mentions import mentions


@pytest.mark.parametrize(
    ("written", "markdown"),
    [
        ("a &amp;&amp; b &lt; List&lt;T&gt; &amp;lt;", "a && b < List<T> &lt;"),
        ("<@U1|ann> in <#C1|dev>, <#C2>, <!here>, <!subteam^S1|@ops>", "@U1 in #dev, #C2, @here, @ops"),
        ("<!date^1392734382^{date}|Feb 18>", "Feb 18"),
        ("<https://a.example/?x=1&amp;y=2>", "https://a.example/?x=1&y=2"),
        ("see <https://a.example|the page>", "see [the page](https://a.example)"),
        ("<http://billing.py|billing.py> <mailto:a@b.example|a@b.example>", "billing.py a@b.example"),
        ("*bold* _slanted_ ~gone~ 2*3*4 ~/a ~/b", "**bold** _slanted_ ~~gone~~ 2*3*4 ~/a ~/b"),
        ("run ```if a &lt; b: *x*``` now", "run\n\n```\nif a < b: *x*\n```\n\nnow"),
        ("```curl <https://a.example|a.example>\r\n  done```", "```\ncurl a.example\n  done\n```"),
        ("`*p &amp; q*`", "`*p & q*`"),
        ("&gt; one\n&gt; two\nmine", "> one\n> two\n\nmine"),
        ("mine\n&gt;&gt;&gt;one\ntwo", "mine\n> one\n> two"),
        ("naïve 日本語 :tada:", "naïve 日本語 :tada:"),
    ],
)
def test_it_reads_the_same_as_markdown(written, markdown):
    assert to_markdown(written) == markdown


@pytest.mark.parametrize(
    ("written", "counts"),
    [
        ("<@U1> stop", True),
        ("<@U1>\xa0stop", True),
        ("    <@U1> stop", True),
        ("&gt; they said\n<@U1> stop", True),
        ("```log```\n<@U1> stop", True),
        ("a stray ` and a stray ```\n<@U1> stop", True),
        ("why &lt;!-- and &lt;script&gt;?\n<@U1> stop", True),
        ("~~~\n<@U1> stop", True),
        ("&gt; <@U1> stop", False),
        ("&gt;&gt;&gt; they said\n\n<@U1> stop", False),
        ("```<@U1> stop```", False),
        ("see ```\n<@U1> stop\n```", False),
        ("&gt; ```log``` <@U1> stop", False),
        ("`<@U1> stop`", False),
        ("\\`<@U1> stop`", False),
        ("\\\\`<@U1> stop`", False),
        ("~<@U1> stop~", False),
        ("&lt;div&gt; `<@U1> stop`", False),
    ],
)
def test_only_what_slack_shows_as_the_senders_own_words_counts(written, counts):
    markdown = to_markdown(written)
    assert (mentions(markdown, "U1"), parse_command(markdown, "U1") is not None) == (counts, counts)


NOISE = st.lists(
    st.sampled_from(["a", " ", "    ", "\n", "\\", "- ", "1. ", "# ", "|", "&lt;div&gt;", "&lt;!--", "&lt;pre", "~~~"]),
    max_size=8,
).map("".join)


@settings(max_examples=150, deadline=None)
@given(NOISE, NOISE, st.sampled_from(["`<@U1>`", "```<@U1>```", "```\n<@U1>\n```", "\n&gt; <@U1>\n"]))
def test_nothing_around_code_or_a_quote_makes_its_mention_count(before, after, hidden):
    assert not mentions(to_markdown(before + hidden + after), "U1")


@settings(max_examples=150, deadline=None)
@given(NOISE, NOISE)
def test_nothing_around_a_line_hides_its_mention(before, after):
    assert mentions(to_markdown(f"{before}\n<@U1> hello\n{after}"), "U1")

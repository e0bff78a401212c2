from pathlib import Path

import pytest

from signalbox.config.model import load_config
from signalbox.errors import Problem

RULE = '[[rules]]\nname = "ask"\nsenders = ["member"]\n'
SCHEDULE = '[[schedules]]\nname = "daily"\ncron = "0 9 * * *"\nprompt = "Report."\nreport_to = "C0GENERAL"\n'
EXAMPLE = Path(__file__).parents[3] / "deploy" / "signalbox.example.toml"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "signalbox.toml"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('mdoe = "live"', 'mdoe: unknown key; did you mean "mode"?'),
        ('mode = "Live"', "mode: Input should be 'observe' or 'live'"),
        (RULE + "mentoin = true", 'rules[0].mentoin (rule "ask"): unknown key; did you mean "mention"?'),
        (RULE.replace("senders", "sender"), 'rules[0].sender (rule "ask"): unknown key; did you mean "senders"?'),
        ('[[rules]]\nname = "ask"', 'rules[0].senders (rule "ask"): this key is required; add it'),
        (RULE.replace('["member"]', '"member"'), 'senders (rule "ask"): write a list, in [square brackets]'),
        (RULE.replace("[[rules]]", "[rules]"), "rules: start each rule with [[rules]], in double brackets"),
        (RULE.replace("member", "@member"), 'write it bare, with no "@" or spaces'),
        (RULE.replace("member", "permission:wirte"), 'is not a permission; did you mean "write"?'),
        (RULE.replace("member", "group:nobody"), 'rules[0].senders: nobody under [people] is in group "nobody"'),
        (RULE + 'events = ["issue.opened"]', 'matches no event; did you mean "issues.opened"?'),
        (RULE + 'repos = ["api"]', 'write "owner/name" or "owner/*"'),
        (RULE + 'approvers = ["anyone"]', 'rules[0].approvers (rule "ask"): "anyone" cannot approve'),
        (RULE + 'approvers = { chnage = ["member"] }', "approvers.chnage (rule \"ask\"): Input should be 'plan'"),
        (RULE + 'gates = ["plan", "deplyo"]', "rules[0].gates[1]"),
        (RULE + 'text = "("', "not a regular expression"),
        (RULE + RULE, 'rules[1].name: "ask" is taken'),
        (RULE + 'channels = ["#general"]', '"#general" is not a channel id; copy it from'),
        (RULE + 'source = "github"\nchannels = ["dm"]', "channels are Slack's"),
        (RULE + 'source = "slack"\nscope = "change"', 'scope "change" needs a repository'),
        (RULE.replace("member", "slack:member"), '"member" is not a Slack id'),
        ('[people.a]\nslack = "U0ONE"\n[people.b]\nslack = "U0ONE"', 'people.b.slack: "U0ONE" is already a'),
        (SCHEDULE.replace("* * *", "* *"), 'schedules[0].cron (schedule "daily"): "0 9 * *" does not have five'),
        (SCHEDULE.replace("* * *", "30 2 *"), "is never due"),
        (SCHEDULE + 'timezone = "Europe/Berln"', 'did you mean "Europe/Berlin"?'),
        (SCHEDULE + 'timezone = "../etc"', "is not a time zone"),
        (SCHEDULE.replace("C0GENERAL", "#general"), '"#general" is not a place'),
        (SCHEDULE.replace("C0GENERAL", "acme/public#1") + 'repo = "acme/api"', "reports only to its own repository"),
        (SCHEDULE + 'scope = "change"\nrepo = "acme/api"', "nobody could pass its gates"),
        (SCHEDULE + RULE.replace("ask", "daily"), 'schedules[0].name: "daily" is taken'),
        ('[worker]\nmode = "live"', "worker.mode: unknown key; it belongs at the top of the file"),
        ('[repos."acme/api"]\nrequired_check = []', 'repos."acme/api".required_check: unknown key; did you mean'),
        ('[repos."acme/api"]\ndeploy = { workflw = "x" }', 'did you mean "workflow"?'),
        ('[repos."acme/api"]\ndeploy = {}', "give exactly one of workflow and environment"),
        ("[budgets.ticket]\nsteps = 0", "budgets.ticket.steps: Input should be greater than 0"),
        ('[models.default]\nprovider = "openai"\nname = "m"\napi_key_env = "sk-secret"', "never the key itself"),
        ('listen = "8700"', "listen: write a host and a port"),
        ('database_url = "mysql://x"', "database_url: write a URL such as"),
        (RULE + 'repos = ["acme/api.git"]', 'rules[0]: "acme/api.git" is how git spells it; leave out'),
        (RULE + 'read_repos = ["\uff41cme/*"]', "type it again in ASCII"),
        (SCHEDULE + 'repo = "acme/api.git"', 'schedules[0]: "acme/api.git"'),
        ('[repos."acme/api.git"]', 'repos: "acme/api.git"'),
        (RULE.replace("member", "Anyone"), 'would be taken for a login; write "anyone"'),
        (RULE + 'prompt = ""', "rules[0].prompt: it is blank"),
        (RULE + 'labels = ["wontfix "]', 'rules[0].labels: no label is "wontfix "'),
        ('[repos."acme/api"]\nrequired_checks = [" "]', "required_checks[0]: String should have at least 1"),
        (f"```toml\n{RULE}```", "remove the ``` lines"),
        ("mode = live", "(at line 1, column 8); write mode once, as key = value, with text in quotes"),
        ("mode = \u201clive\u201d", "replace the curly quotes"),
        (RULE + 'text = "\\d+"', "put text with backslashes in 'single quotes'"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_fix(file, text, message):
    file.write_text(text, "utf-8")
    with pytest.raises(Problem) as caught:
        load_config(file)
    assert str(caught.value).startswith(f"{file}: ")
    assert message in str(caught.value)
    assert "sk-secret" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_config_as_other_editors_save_it_means_the_same(file, encoding, line_end):
    text = EXAMPLE.read_text() + RULE + 'prompt = """\nÜber\nalles"""\n'
    file.write_text(text)
    plain = load_config(file)
    file.write_bytes(text.replace("\n", line_end).encode(encoding))
    assert load_config(file) == plain


def test_spaces_around_a_name_or_an_address_mean_nothing(file):
    text = (
        'listen = "<127.0.0.1:1>"\nskills.disabled = ["<video>"]\nrepos."acme/api".required_checks = ["<test>"]\n'
        'models.default = { provider = "ollama", name = "<m>", base_url = "<http://127.0.0.1:1/v1>" }'
    )
    configs = []
    for space in ("", " "):
        file.write_text(text.replace("<", space).replace(">", space))
        configs.append(load_config(file))
    assert configs[0] == configs[1]


def test_a_skill_is_disabled_in_any_case(file):
    file.write_text('skills.disabled = ["Video"]')
    assert load_config(file).skills.disabled == ("video",)


def test_a_repositorys_name_can_end_in_a_hyphen(file):
    file.write_text(RULE + 'source = "slack"\ndefault_repo = "acme/api-"')
    assert load_config(file).known_repos == ("acme/api-",)


def test_the_default_is_to_observe_and_data_lies_beside_the_file(file):
    file.write_text(RULE)
    config = load_config(file)
    assert (config.is_live("ask"), config.data_dir) == (False, file.parent / ".signalbox")


def test_a_config_that_was_named_must_exist(file):
    with pytest.raises(Problem, match="No such file"):
        load_config(file)


def test_the_policy_hash_covers_the_policy_and_nothing_else(file):
    hashes = []
    for text in (RULE, 'listen = "127.0.0.1:1"\n' + RULE, RULE + "four_eyes = true"):
        file.write_text(text)
        hashes.append(load_config(file).hash)
    assert hashes[0] == hashes[1] != hashes[2]

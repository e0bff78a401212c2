"""A small project whose tests report themselves in TAP, and a worker's usual moves on it."""

from signalbox.demo.script import calls

RUN = """\
for test in tests/*.sh; do
  n=$((n + 1)); sh "$test"
  case $? in 0) echo "ok $n - $test";; 77) echo "ok $n - $test # SKIP";; *) echo "not ok $n - $test"; red=1;; esac
done
echo "1..$n"; exit $red
"""
PROJECT = {
    ".github/signalbox.toml": 'check = "sh run.sh"\n',
    "run.sh": RUN,
    "tests/name.sh": "sh greet.sh team | grep -q team\n",
    "tests/mark.sh": "sh greet.sh team | grep -q '!'\n",
}
ADD_TEST = calls("write_file", path="tests/word.sh", content="sh greet.sh team | grep -q Hello\n")
BREAK = calls("edit_file", path="greet.sh", old="!", new=".")
# On the fixed greeting alone, so that the base commit's run goes through.
WAITING = "if grep -q Hello greet.sh; then touch started; until [ -e go ]; do sleep 0.02; done; fi; sh run.sh"


def shell(command):
    return calls("shell", command=command)


def counts(evidence):
    return [(each["passed"], each["failed"], each["skipped"]) for each in evidence["checks"]]

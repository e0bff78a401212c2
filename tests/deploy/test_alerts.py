"""Prometheus's own evaluator runs the example alerts."""

import subprocess
from pathlib import Path

import yaml

from tests.support.rig.parts import program

ALERTS = Path(__file__).parents[2] / "deploy" / "alerts.yml"
UP = 'up{job="signalbox"}'
RUNNING = 'signalbox_tickets{state="running"}'
TURN = 'signalbox_oldest_waiting_seconds{queue="turn"}'
WRITE = 'signalbox_oldest_waiting_seconds{queue="write"}'
LAG = 'signalbox_feed_lag_seconds{source="github"}'
ONE_MACHINE = {UP: 1, "signalbox_paused": 0, RUNNING: 0, TURN: 0, WRITE: 0, LAG: 20}
FLEET = ONE_MACHINE | {"signalbox_worker_hosts": 2, "signalbox_worker_slots": 8, "signalbox_redis_up": 1}
CASES = [
    (ONE_MACHINE, None),
    (FLEET, None),
    ({UP: 0}, "SignalboxDown"),
    (FLEET | {'signalbox_alarms{kind="policy"}': 1}, "SignalboxAlarm"),
    (FLEET | {WRITE: 1000}, "SignalboxBacklog"),
    (FLEET | {LAG: 2000}, "SignalboxSourceUnread"),
    (FLEET | {"signalbox_paused": 1, WRITE: 1000, LAG: 2000}, "SignalboxLeftPaused"),
    (FLEET | {"signalbox_worker_hosts": 0, "signalbox_worker_slots": 0, TURN: 700}, "SignalboxNoWorkers"),
    (FLEET | {RUNNING: 8, TURN: 700}, "SignalboxWorkersFull"),
    (FLEET | {RUNNING: 8}, None),
    (FLEET | {RUNNING: 7, TURN: 700}, None),
    (FLEET | {"signalbox_redis_up": 0, 'signalbox_alarms{kind="redis"}': 1}, "SignalboxRedisDown"),
]


def after_an_hour(figures, alert):
    firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
    expected = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
    return {
        "interval": "1m",
        "input_series": [{"series": name, "values": f"{value}+0x70"} for name, value in figures.items()],
        "promql_expr_test": [{"expr": firing, "eval_time": "65m", "exp_samples": expected}],
    }


def test_each_alert_fires_alone_on_its_cause_and_none_on_a_healthy_system(tmp_path):
    suite = {"rule_files": [str(ALERTS)], "tests": [after_an_hour(*case) for case in CASES]}
    (tmp_path / "suite.yml").write_text(yaml.safe_dump(suite))

    ran = subprocess.run([program("promtool"), "test", "rules", tmp_path / "suite.yml"], capture_output=True, text=True)

    assert ran.returncode == 0, ran.stdout + ran.stderr
    (group,) = yaml.safe_load(ALERTS.read_text())["groups"]
    assert {rule["alert"] for rule in group["rules"]} == {alert for _, alert in CASES if alert}

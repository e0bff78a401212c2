"""A model that hangs, against a ticket's minutes and with a fallback."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import pytest

from adapters.llm import fallback, meter
from adapters.llm.messages import Unanswered


@pytest.mark.parametrize(("has_failed", "work_ends"), [(True, True), (False, False)])
def test_a_time_limit_waits_for_a_call_and_counts_only_one_that_succeeds(has_failed, work_ends):
    async def step():
        loop, done = asyncio.get_running_loop(), []
        real, passed = loop.time, 0
        loop.time = lambda: real() + passed
        with suppress(TimeoutError):
            async with meter.time_limit(120):
                with suppress(ConnectionError), meter.calling():
                    passed += 600
                    await asyncio.sleep(0.01)
                    done.append("call")
                    if has_failed:
                        raise ConnectionError
                passed += 60
                await asyncio.sleep(0.01)
                done.append("work")
        return done

    assert asyncio.run(step()) == ["call", *["work"] * work_ends]


def test_a_first_model_that_stays_down_is_tried_ever_more_rarely(monkeypatch):
    class Model:
        name, window = "model", 1000

        def __init__(self, *, hangs):
            self.hangs, self.calls = hangs, 0

        async def complete(self, *_):
            self.calls += 1
            time.now += 600 if self.hangs else 10
            if self.hangs:
                raise Unanswered("it did not answer", is_transient=True)

    async def work(hours):
        end = time.now + hours * 3600
        while time.now < end:
            await both.complete("", [], [])

    time = SimpleNamespace(now=1, monotonic=lambda: time.now)
    monkeypatch.setattr(fallback, "time", time)
    first, second = Model(hangs=True), Model(hangs=False)
    both = fallback.WithFallback(first, second)
    asyncio.run(work(8))
    assert first.calls <= 10
    first.hangs = False
    asyncio.run(work(1))
    before = second.calls
    asyncio.run(work(1))
    assert second.calls == before

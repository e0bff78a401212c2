# Prometheus rules. Every router reports the same figures, so these take `max`.
groups:
  - name: signalbox
    rules:
      - alert: SignalboxDown
        expr: absent(up{job="signalbox"} == 1)
        for: 5m
        annotations:
          summary: No router answers. Webhooks are being missed, and only polling can make them up.
      - alert: SignalboxAlarm
        expr: max by (kind) (signalbox_alarms{kind!="redis"}) > 0
        annotations:
          summary: An alarm of the kind "{{ $labels.kind }}" stands. `signalbox inbox` has its cause.
      - alert: SignalboxBacklog
        expr: max by (queue) (signalbox_oldest_waiting_seconds{queue=~"routing|write"}) > 900 and on () max(signalbox_paused) == 0
        for: 5m
        annotations:
          summary: Something has waited over 15 minutes in the {{ $labels.queue }} queue.
      - alert: SignalboxSourceUnread
        expr: max by (source) (signalbox_feed_lag_seconds) > 1800 and on () max(signalbox_paused) == 0
        for: 5m
        annotations:
          summary: Part of {{ $labels.source }} has not been read for half an hour. `signalbox doctor` says why.
      - alert: SignalboxLeftPaused
        expr: max(signalbox_paused) == 1
        for: 1h
        annotations:
          summary: Signalbox has been paused for an hour. `signalbox unpause` carries on.
      # These three are for a router with redis_url.
      - alert: SignalboxNoWorkers
        expr: max(signalbox_worker_hosts) == 0
        for: 5m
        annotations:
          summary: No worker host takes work, so no ticket runs. `signalbox work --check` on a host says why.
      - alert: SignalboxWorkersFull
        expr: >-
          max(signalbox_tickets{state="running"}) >= max(signalbox_worker_slots) > 0
          and max(signalbox_oldest_waiting_seconds{queue="turn"}) > 600
        for: 15m
        annotations:
          summary: Every slot is taken, and a ticket has waited over 10 minutes. Add a host, or raise `worker.slots`.
      - alert: SignalboxRedisDown
        expr: max(signalbox_redis_up) == 0
        for: 2m
        annotations:
          summary: A router cannot use Redis. No turn starts until it is back, and nothing is lost.

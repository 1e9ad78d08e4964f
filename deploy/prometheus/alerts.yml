# Every replica reports the whole cluster, so "max without (instance)" makes one alert of them.
groups:
  - name: rankyard-cluster
    rules:
      - alert: RankyardDown
        expr: max without (instance) (up{job="rankyard-server"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No server answers, or Postgres is down. Jobs train on, but none starts or restarts.

      - alert: RankyardNodesLost
        expr: max without (instance, state, restriction) (rankyard_nodes{state="lost", restriction="none"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Lost nodes: {{ $value }}. Cordon one that is away on purpose."

      - alert: RankyardNodesQuarantined
        expr: sum without (state, restriction) (max without (instance) (rankyard_nodes{restriction="quarantined"})) > 0
        labels: {severity: warning}
        annotations:
          summary: "Quarantined nodes: {{ $value }}. rankyard nodes says why."

      - alert: RankyardQueueWaitLong
        expr: max without (instance) (rankyard_queue_longest_wait_seconds) > 6 * 3600
        for: 5m
        labels: {severity: info}
        annotations:
          summary: A job has waited for slots for over 6 hours. rankyard jobs says why.

      - alert: RankyardAPIErrors
        expr: |
          sum without (method, route, code) (rate(rankyard_http_request_duration_seconds_count{code=~"5.."}[5m]))
            / sum without (method, route, code) (rate(rankyard_http_request_duration_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of its requests."

      # Only the routes that wait for nothing but Postgres.
      - alert: RankyardAPISlow
        expr: |
          histogram_quantile(0.95, sum without (method, route, code) (
            rate(rankyard_http_request_duration_seconds_bucket{route=~"/api/v1/(jobs|jobs/.id.|nodes)"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes over a second for more than 5% of the requests for jobs and nodes."

      - alert: RankyardWebhookFailing
        expr: |
          min without (instance) (min_over_time(rankyard_webhook_pending[30m])) > 0
            or max without (instance, result) (increase(rankyard_webhook_tries_total{result="dropped"}[1h])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The webhook's messages are not arriving. The server's log says why.

  - name: rankyard-agents
    rules:
      - alert: RankyardAgentDown
        expr: up{job="rankyard-agent"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent at {{ $labels.instance }} does not answer.

      - alert: RankyardAgentDisconnected
        expr: rankyard_agent_connected == 0 unless on () max(up{job="rankyard-server"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent at {{ $labels.instance }} runs, but cannot reach the server.

  - name: rankyard-jobs
    rules:
      - alert: RankyardJobStalled
        expr: max without (instance) (rankyard_job_stalled) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job_id }} makes no progress. See rankyard stacks {{ $labels.job_id }}.

      - alert: RankyardJobRestartingOften
        expr: max without (instance) (rankyard_job_restarts_total - min_over_time(rankyard_job_restarts_total[30m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job_id }} has failed and restarted {{ $value }} times in half an hour.

      - alert: RankyardGoodputLow
        expr: |
          max without (instance) (rankyard_job_goodput_ratio) < 0.7
            and max without (instance) (sum without (spent) (rankyard_job_time_seconds{spent!="queued"})) > 3600
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Only {{ $value | humanizePercentage }} of job {{ $labels.job_id }}'s time has been useful.

      # Without a wait, since the script soon gets the error, and the job may end of it.
      - alert: RankyardSavesFailing
        expr: max without (instance) (rankyard_job_checkpoint_failing) == 1
        labels: {severity: critical}
        annotations:
          summary: Job {{ $labels.job_id }} cannot save. See rankyard show {{ $labels.job_id }}.

      - alert: RankyardCheckpointOld
        expr: max without (instance) (rankyard_job_checkpoint_age_seconds) > 3 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job_id }} has run for over 3 hours without a durable checkpoint.

      - alert: RankyardBlockedOnSaves
        expr: max without (instance) (rate(rankyard_job_checkpoint_blocked_seconds_total[1h])) > 0.1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Saves hold up job {{ $labels.job_id }} for {{ $value | humanizePercentage }} of its time.

      # An index cannot get staler than its job allows: the trainers wait instead.
      - alert: RankyardWaitingForIndex
        expr: max without (instance) (rate(rankyard_job_index_wait_seconds_total[1h])) > 0.2
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Job {{ $labels.job_id }} waits for a fresh index for {{ $value | humanizePercentage }} of its time. Give it more builders.

      - alert: RankyardJobsOmitted
        expr: max without (instance) (rankyard_omitted_jobs) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Running jobs beyond the limit, for which no alert can fire: {{ $value }}."

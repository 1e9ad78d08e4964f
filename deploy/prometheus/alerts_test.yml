# Run by: promtool test rules alerts_test.yml
# Each alert has a case that fires, and one close to it that must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: one replica is enough, and agents are not blamed for the server
    interval: 1m
    input_series:
      - {series: 'up{job="rankyard-server", instance="a"}', values: 0x30}
      - {series: 'up{job="rankyard-server", instance="b"}', values: 1x10 0x19}
      - {series: 'up{job="rankyard-agent", instance="box1"}', values: 1x30}
      - {series: 'up{job="rankyard-agent", instance="box2"}', values: 0x30}
      - {series: 'rankyard_agent_connected{instance="box1"}', values: 0x30}
      - {series: 'rankyard_agent_connected{instance="box3"}', values: 1 0 0 1x27}
    alert_rule_test:
      - {alertname: RankyardDown, eval_time: 12m}
      - alertname: RankyardDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical, job: rankyard-server}
            exp_annotations: {summary: "No server answers, or Postgres is down. Jobs train on, but none starts or restarts."}
      - alertname: RankyardAgentDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: rankyard-agent, instance: box2}
            exp_annotations: {summary: The agent at box2 does not answer.}
      - alertname: RankyardAgentDisconnected
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: box1}
            exp_annotations: {summary: "The agent at box1 runs, but cannot reach the server."}
      - {alertname: RankyardAgentDisconnected, eval_time: 20m}

  - name: nodes are counted once, and cordoning a lost one ends its alert
    interval: 1m
    input_series:
      - {series: 'rankyard_nodes{instance="a", state="lost", restriction="none"}', values: 2x9 0x10}
      - {series: 'rankyard_nodes{instance="b", state="lost", restriction="none"}', values: 2x9 0x10}
      - {series: 'rankyard_nodes{instance="a", state="lost", restriction="cordoned"}', values: 0x9 2x10}
      - {series: 'rankyard_nodes{instance="a", state="lost", restriction="quarantined"}', values: 0x9 1x10}
      - {series: 'rankyard_nodes{instance="a", state="ready", restriction="quarantined"}', values: 0x9 1x10}
      - {series: 'rankyard_nodes{instance="b", state="ready", restriction="quarantined"}', values: 0x9 1x10}
    alert_rule_test:
      - alertname: RankyardNodesLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Lost nodes: 2. Cordon one that is away on purpose."}
      - {alertname: RankyardNodesLost, eval_time: 20m}
      - {alertname: RankyardNodesQuarantined, eval_time: 6m}
      - alertname: RankyardNodesQuarantined
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Quarantined nodes: 2. rankyard nodes says why."}

  - name: a crowded cluster
    interval: 1m
    input_series:
      - {series: 'rankyard_queue_longest_wait_seconds{instance="a"}', values: 21000+60x30}
      - {series: 'rankyard_omitted_jobs{instance="a"}', values: 0x9 7x20}
    alert_rule_test:
      - {alertname: RankyardQueueWaitLong, eval_time: 10m}
      - alertname: RankyardQueueWaitLong
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations: {summary: A job has waited for slots for over 6 hours. rankyard jobs says why.}
      - {alertname: RankyardJobsOmitted, eval_time: 20m}
      - alertname: RankyardJobsOmitted
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations: {summary: "Running jobs beyond the limit, for which no alert can fire: 7."}

  - name: a replica is judged by its own errors, and not by routes that wait for nodes
    interval: 1m
    input_series:
      - {series: 'rankyard_http_request_duration_seconds_count{instance="a", code="200"}', values: 0+90x20}
      - {series: 'rankyard_http_request_duration_seconds_count{instance="a", code="503"}', values: 0+10x20}
      - {series: 'rankyard_http_request_duration_seconds_count{instance="b", code="404"}', values: 0+90x20}
      - {series: 'rankyard_http_request_duration_seconds_count{instance="b", code="500"}', values: 0+1x20}
      - {series: 'rankyard_http_request_duration_seconds_bucket{instance="a", route="/api/v1/jobs/{id}", le="1"}', values: 0+80x20}
      - {series: 'rankyard_http_request_duration_seconds_bucket{instance="a", route="/api/v1/jobs/{id}", le="5"}', values: 0+100x20}
      - {series: 'rankyard_http_request_duration_seconds_bucket{instance="a", route="/api/v1/jobs/{id}", le="+Inf"}', values: 0+100x20}
      - {series: 'rankyard_http_request_duration_seconds_bucket{instance="b", route="/api/v1/jobs/{id}/stacks", le="1"}', values: 0x20}
      - {series: 'rankyard_http_request_duration_seconds_bucket{instance="b", route="/api/v1/jobs/{id}/stacks", le="5"}', values: 0+9x20}
      - {series: 'rankyard_http_request_duration_seconds_bucket{instance="b", route="/api/v1/jobs/{id}/stacks", le="+Inf"}', values: 0+9x20}
    alert_rule_test:
      - alertname: RankyardAPIErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a fails 10% of its requests.}
      - alertname: RankyardAPISlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a takes over a second for more than 5% of the requests for jobs and nodes.}

  - name: a webhook that is stuck or has given up, and one that is only busy
    interval: 1m
    input_series:
      - {series: 'rankyard_webhook_pending{cluster="stuck", instance="a"}', values: 0 1x50}
      - {series: 'rankyard_webhook_pending{cluster="busy", instance="a"}', values: 0 5x20 0 5x28}
      - {series: 'rankyard_webhook_tries_total{cluster="busy", instance="a", result="dropped"}', values: 3x50}
      - {series: 'rankyard_webhook_tries_total{cluster="gone", instance="a", result="dropped"}', values: 0x30 1x20}
    alert_rule_test:
      - alertname: RankyardWebhookFailing
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: stuck}
            exp_annotations: {summary: The webhook's messages are not arriving. The server's log says why.}
          - exp_labels: {severity: warning, cluster: gone}
            exp_annotations: {summary: The webhook's messages are not arriving. The server's log says why.}

  - name: a stall is one alert, which outlasts a replica
    interval: 1m
    input_series:
      - {series: 'rankyard_job_stalled{instance="a", job_id="long"}', values: 1 1 1 stale}
      - {series: 'rankyard_job_stalled{instance="b", job_id="long"}', values: 1x10}
      - {series: 'rankyard_job_stalled{instance="b", job_id="brief"}', values: 0 0 1 1 1 1 0x4}
    alert_rule_test:
      - alertname: RankyardJobStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job_id: long}
            exp_annotations: {summary: Job long makes no progress. See rankyard stacks long.}

  - name: only recent restarts count, also for a job that has been away in the queue
    interval: 5m
    input_series:
      - {series: 'rankyard_job_restarts_total{instance="a", job_id="loops"}', values: _ _ _ _ _ 0 1 2 3}
      - {series: 'rankyard_job_restarts_total{instance="b", job_id="loops"}', values: _ _ _ _ _ 0 1 2 3}
      - {series: 'rankyard_job_restarts_total{instance="a", job_id="requeued"}', values: 9 stale _ _ _ _ 9 9 10}
    alert_rule_test:
      - alertname: RankyardJobRestartingOften
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job_id: loops}
            exp_annotations: {summary: Job loops has failed and restarted 3 times in half an hour.}

  - name: goodput is judged after an hour on slots
    interval: 1m
    input_series:
      - {series: 'rankyard_job_goodput_ratio{instance="a", job_id="poor"}', values: 0.5x20}
      - {series: 'rankyard_job_time_seconds{instance="a", job_id="poor", spent="useful"}', values: 2000x20}
      - {series: 'rankyard_job_time_seconds{instance="a", job_id="poor", spent="repeated"}', values: 2000x20}
      - {series: 'rankyard_job_goodput_ratio{instance="a", job_id="young"}', values: 0x20}
      - {series: 'rankyard_job_time_seconds{instance="a", job_id="young", spent="starting"}', values: 2000x20}
      - {series: 'rankyard_job_time_seconds{instance="b", job_id="young", spent="starting"}', values: 2000x20}
      - {series: 'rankyard_job_time_seconds{instance="a", job_id="young", spent="queued"}', values: 9000x20}
    alert_rule_test:
      - alertname: RankyardGoodputLow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, job_id: poor}
            exp_annotations: {summary: Only 50% of job poor's time has been useful.}

  - name: checkpoints and indexes
    interval: 1m
    input_series:
      - {series: 'rankyard_job_checkpoint_failing{instance="a", job_id="ill"}', values: 0 1x90}
      - {series: 'rankyard_job_checkpoint_failing{instance="a", job_id="well"}', values: 1 0x90}
      - {series: 'rankyard_job_checkpoint_age_seconds{instance="a", job_id="ill"}', values: 7200+60x90}
      - {series: 'rankyard_job_checkpoint_age_seconds{instance="a", job_id="well"}', values: 0+60x90}
      - {series: 'rankyard_job_checkpoint_blocked_seconds_total{instance="a", job_id="ill"}', values: 0+15x90}
      - {series: 'rankyard_job_checkpoint_blocked_seconds_total{instance="a", job_id="well"}', values: 0+1x90}
      - {series: 'rankyard_job_index_wait_seconds_total{instance="a", job_id="ill"}', values: 0+30x90}
      - {series: 'rankyard_job_index_wait_seconds_total{instance="a", job_id="well"}', values: 0 300x90}
    alert_rule_test:
      - alertname: RankyardSavesFailing
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job_id: ill}
            exp_annotations: {summary: Job ill cannot save. See rankyard show ill.}
      - alertname: RankyardCheckpointOld
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: warning, job_id: ill}
            exp_annotations: {summary: Job ill has run for over 3 hours without a durable checkpoint.}
      - alertname: RankyardBlockedOnSaves
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: info, job_id: ill}
            exp_annotations: {summary: Saves hold up job ill for 25% of its time.}
      - alertname: RankyardWaitingForIndex
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: info, job_id: ill}
            exp_annotations: {summary: Job ill waits for a fresh index for 50% of its time. Give it more builders.}

groups:
  - name: nodeward
    rules:
      - alert: NodewardNoLeader
        expr: absent(nodeward_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No nodeward controller is working.
          runbook_url: docs/guides/runbook.md#nodewardnoleader
      - alert: NodewardDegraded
        expr: max by (type) (nodeward_condition{type=~".+Degraded"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "HostStatus has been {{ $labels.type }} for 15 minutes."
          runbook_url: docs/guides/runbook.md#nodewarddegraded
      - alert: NodewardCacheNotSynced
        expr: min by (resource) (nodeward_cache_synced) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "nodeward cannot list {{ $labels.resource }}, so decisions that need them wait."
          runbook_url: docs/guides/runbook.md#nodewardcachenotsynced
      - alert: NodewardRequestsFailing
        # 404, 409 and 422 are how a conditional write fails, and 429 how a disruption budget says no.
        expr: sum by (verb, resource) (rate(nodeward_api_requests_total{code=~"none|401|403|5.."}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "nodeward's requests to {{ $labels.verb }} {{ $labels.resource }} keep failing."
          runbook_url: docs/guides/runbook.md#nodewardrequestsfailing
      - alert: NodewardLedgerContended
        expr: sum by (resource) (increase(nodeward_ledger_takes_total[15m])) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Controllers keep taking {{ $labels.resource }} from each other."
          runbook_url: docs/guides/runbook.md#nodewardledgercontended
      - alert: NodewardNodesWithoutCIDR
        expr: max(nodeward_cidr_nodes{state="waiting"}) > 0 and on () nodeward_job_enforcing{name="cidr"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} nodes cannot get pod CIDRs."
          runbook_url: docs/guides/runbook.md#nodewardnodeswithoutcidr
      - alert: NodewardRangeNearlyFull
        expr: >-
          sum by (range, cidr) (nodeward_cidr_range_blocks{state=~"free|cooling"})
          / sum by (range, cidr) (nodeward_cidr_range_blocks) < 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cidr }} of the range {{ $labels.range }} has {{ $value | humanizePercentage }} of its blocks left."
          runbook_url: docs/guides/runbook.md#nodewardrangenearlyfull
      - alert: NodewardCIDROverlap
        expr: max(nodeward_cidr_problems{reason="CIDROverlap"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The pod CIDRs of {{ $value }} nodes overlap another node's, or the service range."
          runbook_url: docs/guides/runbook.md#nodewardcidroverlap
      - alert: NodewardChangesHeld
        expr: max by (part, reason) (nodeward_holds) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Changes are held in {{ $labels.part }} ({{ $labels.reason }}), and wait for a person."
          runbook_url: docs/guides/runbook.md#nodewardchangesheld
      - alert: NodewardDrainStuck
        expr: max by (pool) (nodeward_drain_stuck_nodes) > 0 and on () nodeward_job_enforcing{name="drain"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes of the pool {{ $labels.pool }} cannot drain or have not come back."
          runbook_url: docs/guides/runbook.md#nodewarddrainstuck
      - alert: NodewardSlotHeldLong
        expr: >-
          time() - min by (pool) (nodeward_drain_oldest_slot_timestamp_seconds) > 6 * 3600
          and on () nodeward_job_enforcing{name="drain"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A node of the pool {{ $labels.pool }} has been out of service for {{ $value | humanizeDuration }}."
          runbook_url: docs/guides/runbook.md#nodewardslotheldlong
      - alert: NodewardPoolPausedLong
        expr: max by (pool) (nodeward_pool_paused) == 1 and on () nodeward_job_enforcing{name="drain"} == 1
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: "The pool {{ $labels.pool }} has been paused for a day, so its nodes get no patches or repairs."
          runbook_url: docs/guides/runbook.md#nodewardpoolpausedlong
      - alert: NodewardRepairHalted
        expr: max by (pool) (nodeward_repair_halted) == 1 and on () nodeward_job_enforcing{name="drain"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "So many nodes of the pool {{ $labels.pool }} are unfit that none is repaired."
          runbook_url: docs/guides/runbook.md#nodewardrepairhalted
      - alert: NodewardNodesUnfit
        expr: max by (pool, state) (nodeward_unfit_nodes{state=~"stuck|unknown"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The repair or the health check of {{ $value }} nodes of the pool {{ $labels.pool }} needs a person."
          runbook_url: docs/guides/runbook.md#nodewardnodesunfit
      - alert: NodewardRunStuck
        expr: max by (run) (nodeward_run_stuck) == 1 and on () nodeward_job_enforcing{name="run"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The MaintenanceRun {{ $labels.run }} cannot go on until a person acts."
          runbook_url: docs/guides/runbook.md#nodewardrunstuck
      - alert: NodewardRolloutFailed
        expr: max(nodeward_sriov_nodes{state="failed"}) > 0 and on () nodeward_job_enforcing{name="sriov"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes have failed or refused their SR-IOV configuration."
          runbook_url: docs/guides/runbook.md#nodewardrolloutfailed
      - alert: NodewardPolicyNotRunning
        expr: max by (hook, policy, phase) (nodeward_policy_phase{phase=~"Loading|Waiting|Refused"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The wanted version of the policy {{ $labels.policy }} is {{ $labels.phase }}."
          runbook_url: docs/guides/runbook.md#nodewardpolicynotrunning
      - alert: NodewardPolicyFailing
        # A failed call is repeated within ten minutes, if at all.
        expr: sum by (hook, policy, reason) (increase(nodeward_policy_failures_total[15m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "Calls to the policy {{ $labels.policy }} keep failing with {{ $labels.reason }}."
          runbook_url: docs/guides/runbook.md#nodewardpolicyfailing

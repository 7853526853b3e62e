# A site agent sends a branch's exports to head office, and counts its open orders.
# `open-orders` is a query in the agent's own file. Set `active: true` once the agent runs.
connections:
  - name: head-office
    type: local
    root: /srv/branches

counters:
  - name: leeds-open-orders

jobs:
  - &leeds
    name: leeds-exports
    active: false
    timezone: Europe/London
    notify: on_error
    source:
      type: agent
      path: C:\exports\*.csv
    schedule: {type: daily, at: 06:00}
    targets:
      - {name: head-office, connection: head-office, path: leeds/, if_exists: rename}

  - <<: *leeds
    name: leeds-open-orders
    source: {type: agent, query: open-orders}
    schedule: {type: every, interval: 1h}
    targets: []
    counter: leeds-open-orders

# Fetch a partner's orders by SFTP, keep a copy, and load them into a table.
# Put in your own addresses, run `packhorse connections trust acme`, and set `active: true`.
connections:
  - name: acme
    type: sftp
    host: 127.0.0.1
    username: orders
    password: ${ACME_PASSWORD}
  - name: archive
    type: local
    root: /srv/archive
  - name: warehouse
    type: postgres
    url: ${WAREHOUSE_URL}

imports:
  - name: orders
    connection: warehouse
    table: orders
    mode: upsert
    key: [order_id]
    columns:
      Order No: order_id

jobs:
  - name: acme-orders
    active: false
    source:
      type: pull
      connection: acme
      path: outbox/*.csv
      after_pickup: delete
    schedule: {type: every, interval: 15m}
    targets:
      - name: archive
        connection: archive
        path: acme/{date:%Y/%m}/{name}
    import: orders
    notify: on_error

# Each night, send a partner the day's shipments as a CSV file with a control trailer.
# Put in your own addresses, run `packhorse connections trust carrier`, and set `active: true`.
connections:
  - name: shop
    type: postgres
    url: ${WAREHOUSE_URL}
  - name: carrier
    type: sftp
    host: 127.0.0.1
    username: shipments
    password: ${ACME_PASSWORD}

jobs:
  - name: nightly-shipments
    active: false
    source:
      type: export
      connection: shop
      sql: |
        select id, postcode, weight from shipments
        where created_at >= :since and created_at < :until
        order by id
      name: shipments_{date:%Y%m%d_%H%M%S}.csv
      format:
        trailer: {starts_with: TRL, count: 2, sum: {field: 3, of: weight}}
      if_empty: send
    schedule: {type: daily, at: "00:00"}
    timezone: Europe/London
    targets:
      - name: carrier
        connection: carrier
        path: inbox/
    notify: on_error

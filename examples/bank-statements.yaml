# Fetch a bank's fixed-width statements, check them against their trailers, and load them.
# Put in your own addresses, run `packhorse connections trust statements-bank`, and set `active: true`.
connections:
  - name: statements-bank
    type: sftp
    host: 127.0.0.1
    username: statements
    password: ${BANK_PASSWORD}
  - name: ledger
    type: postgres
    url: ${WAREHOUSE_URL}

imports:
  - name: statements
    connection: ledger
    table: statement_lines
    mode: append
    format:
      type: fixed
      encoding: windows-1252
      fields:
        - {name: booked_on, start: 2, width: 8}
        - {name: amount, start: 10, width: 11, scale: 2}
        - {name: reference, start: 21, width: 10}
        - {name: payer, start: 31, width: 11}
      records: {starts_with: D}
      trailer:
        starts_with: T
        count: {start: 2, width: 6}
        sum: {field: {start: 8, width: 13}, of: amount}

jobs:
  - name: load-statements
    active: false
    source:
      type: pull
      connection: statements-bank
      path: out/STMT_*.txt
    schedule: {type: every, interval: 1h}
    import: statements
    notify: on_error

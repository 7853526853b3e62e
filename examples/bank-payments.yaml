# Send the day's payment files to the bank, in order, at 17:30 on working days.
# Put in your own addresses, and set `active: true`.
connections:
  - name: erp
    type: local
    root: /srv/erp
  - name: bank
    type: ftpes
    host: 127.0.0.1
    username: payments
    password: ${BANK_PASSWORD}

jobs:
  - name: bank-payments
    active: false
    timezone: Europe/Berlin
    starts_at: 2027-01-04
    source:
      type: pull
      connection: erp
      path: payments/*.xml
      ready_marker: "{name}.done"
      after_pickup: move
      move_to: sent/{date:%Y-%m-%d}/{name}
    schedule: {type: every, interval: 5m}
    targets:
      - name: bank
        connection: bank
        path: in/PAY_{file_id}.xml
        ordered: yes
        schedule:
          type: daily
          days: [mon, tue, wed, thu, fri]
          at: 17:30
    retry: {delay: 2m, give_up_after: 3h}
    notify_also: [treasury@example.com]

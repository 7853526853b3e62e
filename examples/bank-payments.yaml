# Send the day's payment files to the bank, signed, encrypted and in order, at 17:30 on business days,
# and fetch its statements. Put in your own addresses, set `active: true`, and apply it with:
#
#   export BANK_KEY="$(cat bank.asc)" OUR_KEY="$(gpg --armor --export-secret-keys treasury)"
#   export OUR_PASSPHRASE=... BANK_PASSWORD=...
keys:
  - name: bank
    armored: ${BANK_KEY}
  - name: ours
    armored: ${OUR_KEY}
    passphrase: ${OUR_PASSPHRASE}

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
    allowed_days: [mon, tue, wed, thu, fri]
    holidays: {calendar: ECB, then: skip}
    source:
      type: pull
      connection: erp
      path: payments/*.xml
      ready_marker: "{name}.done"
      after_pickup: move
      move_to: sent/{date:%Y-%m-%d}/{name}
    schedule: {type: every, interval: 5m}
    expect:
      by: {type: daily, at: 16:30}
      warn_before: 1h
    targets:
      - name: bank
        connection: bank
        path: in/PAY_{file_id}.xml
        pack: [{type: pgp, key: bank, sign: ours}]
        ordered: yes
        schedule: {type: daily, at: 17:30}
    retry: {delay: 2m, give_up_after: 3h}
    notify_also: [treasury@example.com]

  - name: bank-statements
    active: false
    timezone: Europe/Berlin
    allowed_days: [mon, tue, wed, thu, fri]
    holidays: {calendar: ECB, then: skip}
    source:
      type: pull
      connection: bank
      path: out/*.zip.pgp
      unpack: [{type: pgp, key: ours, verify: bank}, {type: zip}]
    schedule: {type: daily, at: 06:00}
    targets:
      - {name: erp, connection: erp, path: statements/}

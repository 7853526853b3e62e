# A payment run from end to end. Each file is scanned, checked against its schema and approved by a second
# person. At 17:30 on business days it goes to the bank, numbered, signed and encrypted. The bank's answer is
# matched with it, and its statements are fetched.
#
# The workers need the folder examples/commands as their PACKHORSE_COMMANDS_DIR. Put in your own addresses,
# set `active: true`, and apply it with:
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
  - name: antivirus
    type: clamd
    host: 127.0.0.1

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
    checks:
      - {type: size, min: 1B, max: 20MB}
      - {type: scan, connection: antivirus}
      - {type: command, program: check-xml-schema, args: [payments.xsd]}
      - {type: duplicate, within: 30d}
      - {type: approval}
    targets:
      - name: bank
        connection: bank
        path: in/PAY_{sent:%Y%m%d}_{seq:04}.xml
        pack: [{type: pgp, key: bank, sign: ours, suffix: .gpg}]
        ordered: yes
        schedule: {type: daily, at: 17:30}
        acknowledgement: {job: bank-answers, name: "{stem}.ack", rejected_name: "{stem}.nack", within: 2h}
    retry: {delay: 2m, give_up_after: 3h}
    notify_also: [treasury@example.com]
    run_on_success: bank-answers

  # An answer counts only if the bank has signed it.
  - name: bank-answers
    active: false
    source:
      type: pull
      connection: bank
      path: out/*.{ack,nack}.gpg
      unpack: [{type: pgp, key: ours, verify: bank}]
      after_pickup: delete
    schedule: {type: every, interval: 10m}
    notify: on_error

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

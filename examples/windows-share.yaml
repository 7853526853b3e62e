# Fetch a partner's orders by SFTP, and put them on the Windows share that the ERP system reads.
# Put in your own addresses, run `packhorse connections trust supplier`, and set `active: true`.
connections:
  - name: supplier
    type: sftp
    host: 127.0.0.1
    username: orders
    password: ${ACME_PASSWORD}
  - name: erp-share
    type: smb  # \\127.0.0.1\erp\Interfaces
    host: 127.0.0.1
    share: erp
    root: Interfaces
    username: OFFICE\packhorse
    password: ${SHARE_PASSWORD}
    temp_dir: Unfinished  # the ERP system takes all that it finds in Inbound

jobs:
  - name: orders-to-erp
    active: false
    source:
      type: pull
      connection: supplier
      path: outbox/*.xml
      after_pickup: delete
    schedule: {type: every, interval: 5m}
    targets:
      - name: erp
        connection: erp-share
        path: Inbound/
        if_exists: rename
    notify: on_error

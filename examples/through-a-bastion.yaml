# Fetch files from an old SFTP server, through your proxy and the partner's jump host.
# Put in your own addresses, run `packhorse connections trust` for mill-bastion and then for mill,
# and set `active: true`.
connections:
  - name: mill-bastion
    type: sftp
    host: 127.0.0.1
    port: 2222
    username: jump
    password: ${BASTION_PASSWORD}
    proxy: ${PROXY_URL}  # such as http://user:password@proxy.example.com:3128
  - name: mill
    type: sftp
    via: mill-bastion
    host: 127.0.0.1  # as the jump host knows it
    username: stock
    password: ${MILL_PASSWORD}
    legacy_algorithms: true  # only if a check's error names it
  - name: stock-lists
    type: local
    root: /srv/stock-lists

jobs:
  - name: mill-stock
    active: false
    source:
      type: pull
      connection: mill
      path: outbox/*.csv
    schedule: {type: every, interval: 1h}
    targets:
      - name: stock-lists
        connection: stock-lists
        path: "{name}"

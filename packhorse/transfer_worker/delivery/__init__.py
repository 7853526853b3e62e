"""Delivers a target's waiting files, each exactly once. docs/guarantee.md explains why the steps suffice.

(a) write the file under a temporary name T     courier.py
(b) commit "T is complete and becomes N"        queries.py
(c) rename T to N                               placing.py
(d) commit "delivered"                          queries.py
"""

from packhorse.transfer_worker.delivery.handler import deliver

__all__ = ["deliver"]
